package io.dvext.configurator;

import static io.dvext.configurator.Reflection.call;
import static io.dvext.configurator.Reflection.field;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;

/** One LoggerContext of Logback. A logger's state is its own level, or null. */
final class Logback extends Framework {
    private final Object context;

    Logback(Object context) {
        super(context);
        this.context = context;
    }

    @Override
    Set<String> configuredLoggers() throws Exception {
        Set<String> names = new HashSet<>();
        for (Object logger : (List<?>) call(context, "getLoggerList")) {
            if (call(logger, "getLevel") != null) {
                names.add((String) call(logger, "getName"));
            }
        }
        return names;
    }

    @Override
    String effectiveLevel(String name) throws Exception {
        return call(nearestLogger(name), "getEffectiveLevel").toString();
    }

    @Override
    Object state(String name) throws Exception {
        Object logger = call(context, "exists", name);
        return logger == null ? null : call(logger, "getLevel");
    }

    @Override
    Object set(String name, Level level) throws Exception {
        Class<?> levels = call(nearestLogger(ROOT), "getLevel").getClass();
        Object state = field(levels, level.name());
        restore(name, state);
        return state;
    }

    @Override
    void restore(String name, Object level) throws Exception {
        call(call(context, "getLogger", name), "setLevel", level);
    }

    @Override
    void checkShown(String name, Level level) throws Exception {
        List<Object> appenders = new ArrayList<>();
        for (Object logger : (List<?>) call(context, "getLoggerList")) {
            if (isWithin((String) call(logger, "getName"), name)) {
                appenders.addAll(appendersOf(logger));
            }
        }
        for (Object logger = nearestLogger(name); logger != null; logger = field(logger, "parent")) {
            appenders.addAll(appendersOf(logger));
            if (!(Boolean) call(logger, "isAdditive")) {
                break;
            }
        }
        if (allDrop(appenders, level)) {
            throw Refusal.hidden(level, "the appender " + call(appenders.get(0), "getName") + " has a ThresholdFilter");
        }
    }

    private Object nearestLogger(String name) throws Exception {
        Object logger = call(context, "exists", name);
        while (logger == null) {
            int end = Math.max(name.lastIndexOf('.'), name.lastIndexOf('$'));
            name = end < 0 ? ROOT : name.substring(0, end);
            logger = call(context, "exists", name);
        }
        return logger;
    }

    /** Takes a logger, or an appender that passes lines on to others. */
    private static List<Object> appendersOf(Object holder) throws Exception {
        List<Object> appenders = new ArrayList<>();
        ((Iterator<?>) call(holder, "iteratorForAppenders")).forEachRemaining(appenders::add);
        return appenders;
    }

    private static boolean allDrop(List<Object> appenders, Level level) throws Exception {
        for (Object appender : appenders) {
            if (!drops(appender, level)) {
                return false;
            }
        }
        return !appenders.isEmpty();
    }

    /** Only the first filter tells for sure, since any other kind may accept a line before the next is asked. */
    private static boolean drops(Object appender, Level level) throws Exception {
        List<?> filters = (List<?>) call(appender, "getCopyOfAttachedFiltersList");
        if (!filters.isEmpty() && Reflection.isA(filters.get(0), "ch.qos.logback.classic.filter.ThresholdFilter")) {
            if (level.isMoreVerboseThan(String.valueOf(field(filters.get(0), "level")))) {
                return true;
            }
        }
        return Reflection.isA(appender, "ch.qos.logback.core.AsyncAppenderBase") && allDrop(appendersOf(appender), level);
    }
}
