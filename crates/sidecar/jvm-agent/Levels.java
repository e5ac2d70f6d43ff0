package io.dvext.configurator;

import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Sets each level in all of the JVM's frameworks, and remembers the way back. */
final class Levels {
    private final Instrumentation instrumentation;
    /** By the logger's name. */
    private final Map<String, Change> changes = new HashMap<>();

    /** What we have done to one logger. */
    private static final class Change {
        Level level;
        /** Each framework's state before the change, in the order in which to restore them. */
        final Map<Framework, Object> originals = new LinkedHashMap<>();
        /** Its state as we left it. Any other is the app's own, as after it has reloaded its config. */
        final Map<Framework, Object> ours = new HashMap<>();

        /** All are read before any is changed, since Logback can pass its levels on to java.util.logging. */
        void updateOriginals(String logger, List<Framework> frameworks) throws Exception {
            Map<Framework, Object> earlier = new HashMap<>(originals);
            originals.clear();
            for (Framework framework : frameworks) {
                Object state = framework.state(logger);
                boolean isOurs = state != null && state.equals(ours.get(framework));
                originals.put(framework, isOurs ? earlier.get(framework) : state);
            }
            ours.keySet().retainAll(frameworks);
        }
    }

    Levels(Instrumentation instrumentation) {
        this.instrumentation = instrumentation;
    }

    /** A name and then a level, for each logger that has one of its own. A name repeats if the frameworks differ. */
    List<String> list(long age) throws Exception {
        List<Framework> frameworks = Discovery.frameworks(instrumentation, age);
        Set<String> loggers = new TreeSet<>();
        for (Framework framework : frameworks) {
            loggers.addAll(framework.configuredLoggers());
        }
        List<String> fields = new ArrayList<>();
        for (String logger : loggers) {
            for (String level : effectiveLevels(logger, frameworks)) {
                Collections.addAll(fields, logger, level);
            }
        }
        return fields;
    }

    List<String> effective(String logger, long age) throws Exception {
        return new ArrayList<>(effectiveLevels(logger, Discovery.frameworks(instrumentation, age)));
    }

    /** The level that we have set, if any. */
    List<String> override(String logger) {
        Change change = changes.get(logger);
        return change == null ? Collections.emptyList() : Collections.singletonList(change.level.name());
    }

    void set(String logger, Level level, long age) throws Exception {
        // Logback takes any spelling for the root, so two parameters would share one level.
        if (logger.equalsIgnoreCase(Framework.ROOT) && !logger.equals(Framework.ROOT)) {
            throw Refusal.error("its root logger is logger.ROOT, in capitals");
        }
        List<Framework> frameworks = Discovery.frameworks(instrumentation, age);
        for (Framework framework : frameworks) {
            if (framework.governs(logger) && level.isMoreVerboseThan(framework.effectiveLevel(logger))) {
                framework.checkShown(logger, level);
            }
        }

        Change change = changes.computeIfAbsent(logger, name -> new Change());
        change.level = level;
        change.updateOriginals(logger, frameworks);
        for (Framework framework : frameworks) {
            change.ours.put(framework, framework.set(logger, level));
        }

        Set<String> found = effectiveLevels(logger, frameworks);
        if (!found.equals(Collections.singleton(level.name()))) {
            throw Refusal.error("it did not take " + level + ", and has " + String.join(" and ", found));
        }
    }

    void unset(String logger) throws Exception {
        Change change = changes.get(logger);
        if (change == null) {
            return;
        }
        change.updateOriginals(logger, new ArrayList<>(change.originals.keySet()));
        for (Map.Entry<Framework, Object> original : change.originals.entrySet()) {
            original.getKey().restore(logger, original.getValue());
        }
        changes.remove(logger);
    }

    private static Set<String> effectiveLevels(String logger, List<Framework> frameworks) throws Exception {
        Set<String> levels = new TreeSet<>();
        for (Framework framework : frameworks) {
            if (framework.governs(logger)) {
                levels.add(framework.effectiveLevel(logger));
            }
        }
        return levels;
    }
}
