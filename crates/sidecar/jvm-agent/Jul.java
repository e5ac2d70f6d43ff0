package io.dvext.configurator;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Supplier;
import java.util.logging.Handler;
import java.util.logging.LogManager;
import java.util.logging.Logger;

/** One tree of java.util.logging's loggers. A logger's state is its own level, or null. */
final class Jul extends Framework {
    /** Our levels in its words, in the order of {@link Level}. */
    private static final java.util.logging.Level[] LEVELS = {
        java.util.logging.Level.FINEST,
        java.util.logging.Level.FINE,
        java.util.logging.Level.INFO,
        java.util.logging.Level.WARNING,
        java.util.logging.Level.SEVERE,
        java.util.logging.Level.OFF,
    };
    /** The LogManager holds its loggers weakly, and would forget one with our level at the next garbage collection. */
    private static final Set<Logger> HELD = new HashSet<>();
    /** The loggers that exist only because of us, and so do not show that the app logs here. */
    private static final Set<Logger> MADE = Collections.newSetFromMap(new WeakHashMap<>());
    private static final JulHandlers HANDLERS = new JulHandlers();

    private final ClassLoader loader;
    /** Whether the JVM has no other framework. */
    private final boolean isAlone;

    private Jul(ClassLoader loader, boolean isAlone) {
        super(within(loader, () -> Logger.getLogger("")));
        this.loader = loader;
        this.isAlone = isAlone;
    }

    /** Only for a JVM whose LogManager is set up. */
    static List<Framework> instances(Class<?>[] loadedClasses, boolean isAlone) {
        LogManager manager = LogManager.getLogManager();
        Set<ClassLoader> loaders = new LinkedHashSet<>();
        // Log4j's manager makes each logger a view of one of Log4j's.
        if (!Reflection.isA(manager, "org.apache.logging.log4j.jul.LogManager")) {
            loaders.add(ClassLoader.getSystemClassLoader());
        }
        // Tomcat's has a tree for each class loader.
        if (Reflection.isA(manager, "org.apache.juli.ClassLoaderLogManager")) {
            for (Class<?> loadedClass : loadedClasses) {
                ClassLoader loader = loadedClass.getClassLoader();
                boolean isTomcats = loadedClass.getName().equals("org.apache.catalina.startup.Catalina");
                if (isTomcats || Reflection.isA(loader, "org.apache.catalina.loader.WebappClassLoaderBase")) {
                    loaders.add(loader);
                }
            }
        }
        List<Framework> instances = new ArrayList<>();
        for (ClassLoader loader : loaders) {
            instances.add(new Jul(loader, isAlone));
        }
        return instances;
    }

    @Override
    Set<String> configuredLoggers() {
        Set<String> names = new HashSet<>();
        for (String name : names()) {
            if (state(name) != null && governs(name)) {
                names.add(name);
            }
        }
        return names;
    }

    @Override
    String effectiveLevel(String name) {
        Logger logger = nearestLogger(name);
        while (logger.getLevel() == null && logger.getParent() != null) {
            logger = logger.getParent();
        }
        int threshold = logger.getLevel() == null ? java.util.logging.Level.INFO.intValue() : logger.getLevel().intValue();
        // FINER counts as TRACE, as it does in the bridges. CONFIG shows no DEBUG line.
        if (threshold <= java.util.logging.Level.FINER.intValue()) {
            return Level.TRACE.name();
        }
        for (Level level : Level.values()) {
            if (threshold <= convert(level).intValue()) {
                return level.name();
            }
        }
        return Level.OFF.name();
    }

    /** A logger that does not exist yet gets its level from logging.properties when we make it. */
    @Override
    Object state(String name) {
        Logger logger = existingLogger(name);
        if (logger == null && within(loader, () -> LogManager.getLogManager().getProperty(name + ".level")) != null) {
            logger = logger(name);
        }
        return logger == null ? null : logger.getLevel();
    }

    @Override
    Object set(String name, Level level) {
        Logger logger = logger(name);
        HELD.add(logger);
        logger.setLevel(convert(level));
        if (governs(name)) {
            HANDLERS.show(logger, convert(level));
        }
        return convert(level);
    }

    @Override
    void restore(String name, Object level) {
        Logger logger = logger(name);
        logger.setLevel((java.util.logging.Level) level);
        HANDLERS.stopShowing(logger);
        HELD.remove(logger);
    }

    @Override
    void checkShown(String name, Level level) throws Refusal {
        List<Logger> loggers = loggersWithin(name);
        loggers.add(nearestLogger(name));
        for (Logger logger : loggers) {
            if (HANDLERS.canShow(logger, convert(level), name.equals(ROOT))) {
                return;
            }
        }
        throw Refusal.hidden(level, "each of its java.util.logging handlers has a higher level");
    }

    /** Beside another framework, only if the app has such a logger here and no bridge takes its lines to the other. */
    @Override
    boolean governs(String name) {
        if (isAlone) {
            return true;
        }
        if (name.equals(ROOT) || MADE.containsAll(loggersWithin(name))) {
            return false;
        }
        for (Handler handler : existingLogger(ROOT).getHandlers()) {
            if (handler.getClass().getName().endsWith("BridgeHandler")) {
                return false;
            }
        }
        return true;
    }

    private static java.util.logging.Level convert(Level level) {
        return LEVELS[level.ordinal()];
    }

    private List<String> names() {
        List<String> names = within(loader, () -> Collections.list(LogManager.getLogManager().getLoggerNames()));
        names.replaceAll(name -> name.isEmpty() ? ROOT : name);
        return names;
    }

    private List<Logger> loggersWithin(String ancestor) {
        List<Logger> loggers = new ArrayList<>();
        for (String name : names()) {
            Logger logger = isWithin(name, ancestor) ? existingLogger(name) : null;
            if (logger != null) {
                loggers.add(logger);
            }
        }
        return loggers;
    }

    private Logger logger(String name) {
        Logger logger = existingLogger(name);
        if (logger == null) {
            logger = within(loader, () -> Logger.getLogger(name));
            MADE.add(logger);
        }
        return logger;
    }

    private Logger nearestLogger(String name) {
        Logger logger = existingLogger(name);
        while (logger == null) {
            int end = name.lastIndexOf('.');
            name = end < 0 ? ROOT : name.substring(0, end);
            logger = existingLogger(name);
        }
        return logger;
    }

    private Logger existingLogger(String name) {
        return within(loader, () -> name.equals(ROOT) ? Logger.getLogger("") : LogManager.getLogManager().getLogger(name));
    }

    /** Tomcat's LogManager picks the tree by the thread's class loader. */
    private static <T> T within(ClassLoader loader, Supplier<T> work) {
        Thread thread = Thread.currentThread();
        ClassLoader own = thread.getContextClassLoader();
        thread.setContextClassLoader(loader);
        try {
            return work.get();
        } finally {
            thread.setContextClassLoader(own);
        }
    }
}
