package io.dvext.configurator;

import java.util.Set;

/** One running instance of a logging framework. A JVM has several if the app uses bridges, or has several class loaders. */
abstract class Framework {
    static final String ROOT = "ROOT";

    /** The framework's own object that holds the levels. */
    private final Object identity;

    Framework(Object identity) {
        this.identity = identity;
    }

    /** The names of the loggers that do not inherit their level. */
    abstract Set<String> configuredLoggers() throws Exception;

    /** It makes no logger. */
    abstract String effectiveLevel(String logger) throws Exception;

    /** What {@link #restore} needs to bring the logger back to how it is now. */
    abstract Object state(String logger) throws Exception;

    /** Gives the state that it has left. */
    abstract Object set(String logger, Level level) throws Exception;

    abstract void restore(String logger, Object state) throws Exception;

    /** Refuses a level whose lines are sure to be dropped on their way out. */
    abstract void checkShown(String logger, Level level) throws Exception;

    /** Whether the app's lines for this logger may depend on this framework's level. */
    boolean governs(String logger) throws Exception {
        return true;
    }

    /** Whether {@code logger} is {@code ancestor} or lies below it. */
    static boolean isWithin(String logger, String ancestor) {
        return ancestor.equals(ROOT) || logger.equals(ancestor) || logger.startsWith(ancestor + ".");
    }

    @Override
    public final boolean equals(Object other) {
        return other instanceof Framework && ((Framework) other).identity == identity;
    }

    @Override
    public final int hashCode() {
        return System.identityHashCode(identity);
    }
}
