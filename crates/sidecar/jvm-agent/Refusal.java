package io.dvext.configurator;

/** Why a request cannot be met. The message is for the operator, and calls the JVM "it". */
final class Refusal extends Exception {
    static final String ERROR = "error";
    private static final long serialVersionUID = 1;

    /** The reply's STATUS. */
    final String status;

    private Refusal(String status, String message) {
        super(message);
        this.status = status;
    }

    static Refusal error(String message) {
        return new Refusal(ERROR, message);
    }

    /** It will pass by itself. */
    static Refusal starting(String message) {
        return new Refusal("starting", message);
    }

    /** For a JVM that logs nothing, such as one that only launches another. */
    static Refusal noLogging() {
        return new Refusal("no-logging", "it uses none of Logback, Log4j 2 and java.util.logging");
    }

    /** For a level whose lines would go nowhere. */
    static Refusal hidden(Level level, String obstacle) {
        return error("no " + level + " line would be logged, since " + obstacle + "; lower that in the app's logging config");
    }
}
