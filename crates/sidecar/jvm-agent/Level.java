package io.dvext.configurator;

/** The levels that an operator can set, from the most verbose on. Logback and Log4j have the same names. */
enum Level {
    TRACE, DEBUG, INFO, WARN, ERROR, OFF;

    /** Takes a framework's name for a level. False for a name that is not known. */
    boolean isMoreVerboseThan(String other) {
        if (other.equals("FATAL")) {
            return this != OFF;
        }
        for (Level level : values()) {
            if (level.name().equals(other)) {
                return compareTo(level) < 0;
            }
        }
        return false;
    }
}
