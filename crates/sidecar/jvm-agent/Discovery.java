package io.dvext.configurator;

import static io.dvext.configurator.Reflection.call;
import static io.dvext.configurator.Reflection.field;

import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Finds the frameworks that the app has started, in any class loader.
 *
 * <p>It must start none: one that starts before the app has chosen its config, or its LogManager, keeps the wrong one.
 */
final class Discovery {
    /** Values of SLF4J's INITIALIZATION_STATE, which are the same in versions 1 and 2. */
    private static final int SLF4J_STARTING = 1;
    private static final int SLF4J_STARTED = 3;

    private final Class<?>[] loadedClasses;
    private final Set<Framework> found = new LinkedHashSet<>();
    /** The classes of SLF4J's factories that have no level for us to set. */
    private final List<String> otherBindings = new ArrayList<>();
    private boolean hasKnownBinding;

    private Discovery(Instrumentation instrumentation) {
        loadedClasses = instrumentation.getAllLoadedClasses();
    }

    /** At least one, and java.util.logging last. {@code age} is the JVM's, in seconds. */
    static List<Framework> frameworks(Instrumentation instrumentation, long age) throws Exception {
        Discovery discovery = new Discovery(instrumentation);
        Startup startup = new Startup(age);
        startup.checkSpringBoot(discovery.isLoaded(Startup.SPRING_BOOT_LISTENERS));
        discovery.findBehindSlf4j();
        discovery.findLog4j();
        discovery.refuseOtherFrameworks();
        if (discovery.found.isEmpty()) {
            startup.checkNoFrameworkIsToCome();
        }
        discovery.findJul();
        if (discovery.found.isEmpty()) {
            throw startup.isYoung() ? Refusal.starting("it has not set up its logging") : Refusal.noLogging();
        }
        return new ArrayList<>(discovery.found);
    }

    private void findBehindSlf4j() throws Exception {
        for (Class<?> slf4j : loaded("org.slf4j.LoggerFactory")) {
            int state = (Integer) field(slf4j, "INITIALIZATION_STATE");
            if (state == SLF4J_STARTING) {
                throw Refusal.starting("SLF4J is being set up");
            }
            if (state == SLF4J_STARTED) {
                addBinding(call(slf4j, "getILoggerFactory"));
            }
        }
    }

    private void addBinding(Object factory) {
        String name = factory.getClass().getName();
        if (Reflection.isA(factory, "ch.qos.logback.classic.LoggerContext")) {
            found.add(new Logback(factory));
            hasKnownBinding = true;
        } else if (name.startsWith("org.apache.logging.slf4j.") || leadsToJul(name)) {
            hasKnownBinding = true;
        } else if (!name.endsWith(".NOPLoggerFactory")) {
            otherBindings.add(name);
        }
    }

    /** The second is JBoss LogManager's, as in Quarkus and WildFly. */
    private static boolean leadsToJul(String binding) {
        return binding.endsWith(".JDK14LoggerFactory") || binding.endsWith(".Slf4jLoggerFactory");
    }

    /** Only Log4j's own start loads both of these classes. Behind log4j-to-slf4j it loads neither. */
    private void findLog4j() throws Exception {
        if (!isLoaded("org.apache.logging.log4j.core.impl.Log4jContextFactory")) {
            return;
        }
        for (Class<?> contextClass : loaded("org.apache.logging.log4j.core.LoggerContext")) {
            Class<?> manager = Class.forName("org.apache.logging.log4j.LogManager", false, contextClass.getClassLoader());
            Object factory = call(manager, "getFactory");
            if (!Reflection.isA(factory, "org.apache.logging.log4j.core.impl.Log4jContextFactory")) {
                continue;
            }
            for (Object context : (List<?>) call(call(factory, "getSelector"), "getLoggerContexts")) {
                String state = call(context, "getState").toString();
                if (state.equals("STARTING")) {
                    throw Refusal.starting("Log4j is being set up");
                }
                if (state.equals("STARTED")) {
                    found.add(new Log4j(context, contextClass.getClassLoader()));
                }
            }
        }
    }

    /** Libraries start java.util.logging in nearly every JVM, so its levels alone would seem to work. */
    private void refuseOtherFrameworks() throws Refusal {
        String other = null;
        if (!otherBindings.isEmpty() && !hasKnownBinding) {
            other = otherBindings.get(0);
        } else if (found.isEmpty() && isLoaded("org.apache.log4j.Hierarchy")) {
            other = "Log4j 1";
        }
        if (other != null) {
            throw Refusal.error("it logs through " + other + ", and only Logback, Log4j 2 and java.util.logging can be set");
        }
    }

    /** The root logger's class is loaded when the LogManager is set up. The class Jul needs a module that may be absent. */
    private void findJul() {
        if (isLoaded("java.util.logging.LogManager$RootLogger")) {
            found.addAll(Jul.instances(loadedClasses, found.isEmpty()));
        }
    }

    private boolean isLoaded(String name) {
        return !loaded(name).isEmpty();
    }

    private List<Class<?>> loaded(String name) {
        List<Class<?>> classes = new ArrayList<>();
        for (Class<?> loadedClass : loadedClasses) {
            if (loadedClass.getName().equals(name)) {
                classes.add(loadedClass);
            }
        }
        return classes;
    }
}
