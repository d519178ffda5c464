package ycrash.agent;

import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.stream.Stream;

/** java.util.logging, through a handler. */
final class JulHook extends Handler implements LogHook {
    private static final List<String> NAMES = List.of("OFF", "ERROR", "WARN", "INFO", "DEBUG", "TRACE");
    private static final List<Level> LEVELS =
            List.of(Level.OFF, Level.SEVERE, Level.WARNING, Level.INFO, Level.FINE, Level.FINEST);
    private static final JulHook HOOK = new JulHook();

    /** The manager holds loggers weakly, and a level would be collected with its logger. */
    private final Set<Logger> changed = ConcurrentHashMap.newKeySet();
    private volatile boolean othersHooked;

    private JulHook() {
        setFormatter(new SimpleFormatter());
    }

    /** None if Log4j has replaced the whole of java.util.logging. */
    static List<LogHook> beside(boolean othersHooked) {
        HOOK.othersHooked = othersHooked;
        boolean replaced = LogManager.getLogManager().getClass().getName().startsWith("org.apache.logging.log4j.");
        return replaced ? List.of() : List.of(HOOK);
    }

    @Override
    public String framework() {
        return "jul";
    }

    @Override
    public void attach() {
        all().forEach(logger -> {
            List<Handler> handlers = List.of(logger.getHandlers());
            boolean wanted = (logger.getParent() == null || !logger.getUseParentHandlers()) && !bridged(handlers);
            int present = Collections.frequency(handlers, this);
            if (wanted && present == 0) {
                logger.addHandler(this);
            } else if (present > (wanted ? 1 : 0)) {
                logger.removeHandler(this);
            }
        });
    }

    /** Such records reach Logback or Log4j, and would be captured twice. */
    private boolean bridged(List<Handler> handlers) {
        return othersHooked && handlers.stream().anyMatch(each -> each.getClass().getName().endsWith("BridgeHandler"));
    }

    @Override
    public void publish(LogRecord event) {
        Daemons.quietly(() -> LogBuffer.record(event.getMillis(), nameOf(event.getLevel()), event.getLoggerName(),
                Thread.currentThread().getName(), getFormatter().formatMessage(event), event.getThrown()));
    }

    @Override
    public void flush() {
    }

    /** A reconfiguration removes each handler and then closes it. */
    @Override
    public void close() {
        Daemons.quietly(this::attach);
    }

    @Override
    public List<Object> loggers() {
        return all().map(logger -> row(logger.getName(), nameOf(effectiveLevel(logger)), logger.getLevel() != null,
                logger.getUseParentHandlers())).toList();
    }

    @Override
    public void setLevel(String name, String level) {
        Logger logger = Logger.getLogger(name);
        changed.add(logger);
        logger.setLevel(level.equals("FATAL") ? Level.SEVERE : LEVELS.get(NAMES.indexOf(level)));
    }

    private static Stream<Logger> all() {
        LogManager manager = LogManager.getLogManager();
        return Collections.list(manager.getLoggerNames()).stream().map(manager::getLogger).filter(Objects::nonNull);
    }

    private static Level effectiveLevel(Logger logger) {
        if (logger == null) {
            return Level.INFO;
        }
        return logger.getLevel() != null ? logger.getLevel() : effectiveLevel(logger.getParent());
    }

    private static String nameOf(Level level) {
        int index = 0;
        while (index < LEVELS.size() - 1 && level.intValue() < LEVELS.get(index).intValue()) {
            index++;
        }
        return NAMES.get(index);
    }
}
