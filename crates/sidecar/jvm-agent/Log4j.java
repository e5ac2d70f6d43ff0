package io.dvext.configurator;

import static io.dvext.configurator.Reflection.call;
import static io.dvext.configurator.Reflection.field;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * One Configuration of Log4j 2. When Log4j reloads its file it makes a new one, in which nothing is ours.
 *
 * <p>A logger's state is the own level of its LoggerConfig, which may be null, or else NO_CONFIG.
 */
final class Log4j extends Framework {
    private static final Object NO_CONFIG = new Object();

    private final Object context;
    private final Object configuration;
    private final ClassLoader loader;

    Log4j(Object context, ClassLoader loader) throws Exception {
        this(context, call(context, "getConfiguration"), loader);
    }

    private Log4j(Object context, Object configuration, ClassLoader loader) {
        super(configuration);
        this.context = context;
        this.configuration = configuration;
        this.loader = loader;
    }

    @Override
    Set<String> configuredLoggers() throws Exception {
        Set<String> names = new HashSet<>();
        names.add(ROOT);
        for (Map.Entry<?, ?> config : configs().entrySet()) {
            if (!config.getKey().equals("") && field(config.getValue(), "level") != null) {
                names.add((String) config.getKey());
            }
        }
        return names;
    }

    @Override
    String effectiveLevel(String name) throws Exception {
        return call(nearestConfig(name), "getLevel").toString();
    }

    @Override
    Object state(String name) throws Exception {
        Object config = ownConfig(name);
        // getLevel would give the parent's in place of null.
        return config == null ? NO_CONFIG : field(config, "level");
    }

    @Override
    Object set(String name, Level level) throws Exception {
        Object state = field(Class.forName("org.apache.logging.log4j.Level", true, loader), level.name());
        restore(name, state);
        return state;
    }

    @Override
    void restore(String name, Object state) throws Exception {
        Object config = ownConfig(name);
        if (state == NO_CONFIG) {
            call(configuration, "removeLogger", name);
        } else if (config == null) {
            call(configuration, "addLogger", name, newConfig(name, state));
        } else {
            call(config, "setLevel", state);
        }
        call(context, "updateLoggers");
    }

    /** It has no appender and is additive, so the logger's lines go where they went before. */
    private Object newConfig(String name, Object level) throws Exception {
        Class<?> configs = Class.forName("org.apache.logging.log4j.core.config.LoggerConfig", true, loader);
        return configs.getConstructor(String.class, level.getClass(), boolean.class).newInstance(name, level, true);
    }

    @Override
    void checkShown(String name, Level level) throws Exception {
        if (hasThresholdAbove(configuration, level)) {
            throw Refusal.hidden(level, "the whole configuration has a ThresholdFilter");
        }
        String dropping = null;
        for (Object config : configsReachedFrom(name)) {
            for (Object appender : ((Map<?, ?>) call(config, "getAppenders")).values()) {
                if (!drops(config, appender, level)) {
                    return;
                }
                dropping = (String) call(appender, "getName");
            }
        }
        if (dropping != null) {
            throw Refusal.hidden(level, "the appender " + dropping + " has a ThresholdFilter, or its AppenderRef a level");
        }
    }

    private List<Object> configsReachedFrom(String name) throws Exception {
        List<Object> reached = new ArrayList<>();
        for (Map.Entry<?, ?> config : configs().entrySet()) {
            if (isWithin((String) config.getKey(), name)) {
                reached.add(config.getValue());
            }
        }
        for (Object config = nearestConfig(name); config != null; config = call(config, "getParent")) {
            reached.add(config);
            if (!(Boolean) call(config, "isAdditive")) {
                break;
            }
        }
        return reached;
    }

    private static boolean drops(Object config, Object appender, Level level) throws Exception {
        for (Object reference : (List<?>) call(config, "getAppenderRefs")) {
            boolean isToAppender = call(appender, "getName").equals(call(reference, "getRef"));
            if (isToAppender && level.isMoreVerboseThan(String.valueOf(call(reference, "getLevel")))) {
                return true;
            }
        }
        return hasThresholdAbove(appender, level);
    }

    private static boolean hasThresholdAbove(Object holder, Level level) throws Exception {
        if (!Reflection.isA(holder, "org.apache.logging.log4j.core.filter.AbstractFilterable")) {
            return false;
        }
        Object filter = call(holder, "getFilter");
        return Reflection.isA(filter, "org.apache.logging.log4j.core.filter.ThresholdFilter")
            && call(filter, "getOnMismatch").toString().equals("DENY")
            && level.isMoreVerboseThan(field(filter, "level").toString());
    }

    private Map<?, ?> configs() throws Exception {
        return (Map<?, ?>) call(configuration, "getLoggers");
    }

    private Object ownConfig(String name) throws Exception {
        return name.equals(ROOT) ? nearestConfig(ROOT) : configs().get(name);
    }

    private Object nearestConfig(String name) throws Exception {
        return call(configuration, "getLoggerConfig", name.equals(ROOT) ? "" : name);
    }
}
