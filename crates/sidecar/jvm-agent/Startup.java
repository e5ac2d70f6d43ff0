package io.dvext.configurator;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Tells whether the app has yet to set up its logging, which would drop a level that is set now. */
final class Startup {
    /** Loaded when SpringApplication.run begins. */
    static final String SPRING_BOOT_LISTENERS = "org.springframework.boot.SpringApplicationRunListeners";

    /** After this long, what is on the class path and has not started is taken to be unused. */
    private static final long YOUNG_SECONDS = 120;
    /** The second is that of Spring Boot's developer tools. */
    private static final List<String> MAIN_THREADS = Arrays.asList("main", "restartedMain");
    /** Spring Boot resets the logging in prepareEnvironment, and Spring Cloud again in prepareContext. */
    private static final List<String> EARLY_STEPS = Arrays.asList(
        "getRunListeners", "starting", "prepareEnvironment", "printBanner", "createApplicationContext", "prepareContext");
    /** Until a jar's launcher has made the app's class loader, only the launcher can be seen. */
    private static final List<String> SPRING_BOOT_CLASSES = Arrays.asList(
        "org/springframework/boot/SpringApplication.class",
        "org/springframework/boot/loader/JarLauncher.class",
        "org/springframework/boot/loader/launch/JarLauncher.class");
    private static final List<String> FRAMEWORK_CLASSES = Arrays.asList(
        "ch/qos/logback/classic/LoggerContext.class",
        "org/apache/logging/log4j/core/LoggerContext.class");

    private final long age;
    private final List<Thread> mainThreads = mainThreads();

    Startup(long age) {
        this.age = age;
    }

    boolean isYoung() {
        return age < YOUNG_SECONDS;
    }

    void checkSpringBoot(boolean hasBegun) throws Refusal {
        boolean isEarly = hasBegun ? isInEarlyStep() : isYoung() && canSeeAny(SPRING_BOOT_CLASSES);
        if (isEarly) {
            throw Refusal.starting("Spring Boot has not set up its logging");
        }
    }

    void checkNoFrameworkIsToCome() throws Refusal {
        if (isYoung() && canSeeAny(FRAMEWORK_CLASSES)) {
            throw Refusal.starting("it has not set up its Logback or Log4j");
        }
    }

    private boolean isInEarlyStep() {
        for (Thread thread : mainThreads) {
            for (StackTraceElement frame : thread.getStackTrace()) {
                boolean isOfSpringBoot = frame.getClassName().startsWith("org.springframework.boot.SpringApplication");
                if (isOfSpringBoot && EARLY_STEPS.contains(frame.getMethodName())) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Looking for a class's file does not load it. */
    private boolean canSeeAny(List<String> files) {
        List<ClassLoader> loaders = new ArrayList<>();
        loaders.add(ClassLoader.getSystemClassLoader());
        for (Thread thread : mainThreads) {
            loaders.add(thread.getContextClassLoader());
        }
        for (ClassLoader loader : loaders) {
            if (loader != null && files.stream().anyMatch(file -> loader.getResource(file) != null)) {
                return true;
            }
        }
        return false;
    }

    private static List<Thread> mainThreads() {
        ThreadGroup group = Thread.currentThread().getThreadGroup();
        while (group.getParent() != null) {
            group = group.getParent();
        }
        Thread[] all = new Thread[2 * group.activeCount()];
        List<Thread> threads = new ArrayList<>(Arrays.asList(all).subList(0, group.enumerate(all)));
        threads.removeIf(thread -> !MAIN_THREADS.contains(thread.getName()));
        return threads;
    }
}
