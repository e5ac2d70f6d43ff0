package io.dvext.configurator;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.logging.ConsoleHandler;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Lowers the level of java.util.logging's console handler for as long as a logger needs that.
 *
 * <p>By default that handler drops all below INFO, so a logger's level alone would show nothing.
 */
final class JulHandlers {
    /** The level that each logger is to show. */
    private final Map<Logger, Level> wanted = new HashMap<>();
    /** What each handler had before we lowered it. */
    private final Map<Handler, Level> originals = new HashMap<>();

    /** Also true if the logger has no handler, since the app may yet give it one. */
    boolean canShow(Logger logger, Level level, boolean setsRoot) {
        return !allDrop(logger, level) || !consolesToLower(logger, setsRoot).isEmpty();
    }

    void show(Logger logger, Level level) {
        wanted.put(logger, level);
        adjust();
    }

    void stopShowing(Logger logger) {
        wanted.remove(logger);
        adjust();
    }

    private void adjust() {
        Map<Handler, Level> needed = new HashMap<>();
        wanted.forEach((logger, level) -> {
            if (allDrop(logger, level)) {
                for (Handler console : consolesToLower(logger, logger.getParent() == null)) {
                    needed.merge(console, level, (one, other) -> isBelow(one, other) ? one : other);
                }
            }
        });
        for (Handler handler : new ArrayList<>(originals.keySet())) {
            if (!needed.containsKey(handler)) {
                handler.setLevel(originals.remove(handler));
            }
        }
        needed.forEach((handler, level) -> {
            originals.putIfAbsent(handler, handler.getLevel());
            handler.setLevel(level);
        });
    }

    private boolean allDrop(Logger logger, Level level) {
        List<Handler> handlers = handlersOf(logger);
        return !handlers.isEmpty() && handlers.stream().allMatch(handler -> isBelow(level, ownLevel(handler)));
    }

    /** A handler that holds back the root logger's lines stays, since lowering it would show those of the whole app. */
    private List<Handler> consolesToLower(Logger logger, boolean setsRoot) {
        Logger root = logger;
        while (root.getParent() != null) {
            root = root.getParent();
        }
        boolean isRootOurs = setsRoot || wanted.containsKey(root);
        Level rootLevel = root.getLevel() == null ? Level.INFO : root.getLevel();

        List<Handler> consoles = handlersOf(logger);
        consoles.removeIf(handler -> !(handler instanceof ConsoleHandler));
        consoles.removeIf(handler -> !isRootOurs && isBelow(rootLevel, ownLevel(handler)));
        return consoles;
    }

    private Level ownLevel(Handler handler) {
        return originals.getOrDefault(handler, handler.getLevel());
    }

    private static List<Handler> handlersOf(Logger logger) {
        List<Handler> handlers = new ArrayList<>();
        while (logger != null) {
            Collections.addAll(handlers, logger.getHandlers());
            logger = logger.getUseParentHandlers() ? logger.getParent() : null;
        }
        return handlers;
    }

    private static boolean isBelow(Level one, Level other) {
        return one.intValue() < other.intValue();
    }
}
