package ycrash.agent;

import static ycrash.agent.Reflect.call;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;

/** Log4j 2, through a proxy of its Appender interface. */
record Log4j2Hook(Object context) implements LogHook {
    static final String CONTEXT = "org.apache.logging.log4j.core.LoggerContext";

    private static final String PACKAGE = "org.apache.logging.log4j.";
    private static final Set<Object> WATCHED =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    static Collection<?> contexts(Class<?> type) throws ReflectiveOperationException {
        Object factory = call(Class.forName(PACKAGE + "LogManager", false, type.getClassLoader()), "getFactory");
        // With another factory, Log4j's API feeds some other framework.
        boolean isCore = factory.getClass().getName().endsWith("Log4jContextFactory");
        return isCore ? (Collection<?>) call(call(factory, "getSelector"), "getLoggerContexts") : List.of();
    }

    @Override
    public String framework() {
        return "log4j2";
    }

    @Override
    public void attach() throws ReflectiveOperationException {
        Object root = call(configuration(), "getRootLogger");
        for (Object logger : configured()) {
            boolean wanted = logger == root || !(Boolean) call(logger, "isAdditive");
            boolean present = ((Map<?, ?>) call(logger, "getAppenders")).containsKey(NAME);
            if (wanted && !present) {
                call(logger, "addAppender", appender(), null, null);
            } else if (present && !wanted) {
                call(logger, "removeAppender", NAME);
            }
        }
        if (WATCHED.add(context)) {
            Class<?> listener = Reflect.beside(context, "java.beans.PropertyChangeListener");
            call(context, "addPropertyChangeListener",
                    Reflect.implement(listener, NAME, (method, arguments) -> Daemons.quietly(this::attach)));
        }
    }

    private Object appender() throws ReflectiveOperationException {
        Object started = Reflect.beside(context, PACKAGE + "core.LifeCycle$State").getField("STARTED").get(null);
        return Reflect.implement(Reflect.beside(context, PACKAGE + "core.Appender"), NAME, (method, arguments) ->
                switch (method) {
                    case "append" -> Daemons.quietly(() -> copy(arguments[0]));
                    case "isStarted", "ignoreExceptions" -> true;
                    case "getState" -> started;
                    default -> null;
                });
    }

    /** At once, since Log4j reuses its events. */
    private static void copy(Object event) throws ReflectiveOperationException {
        LogBuffer.record(call(event, "getTimeMillis"), call(event, "getLevel"), call(event, "getLoggerName"),
                call(event, "getThreadName"), call(call(event, "getMessage"), "getFormattedMessage"),
                call(event, "getThrown"));
    }

    @Override
    public List<Object> loggers() throws ReflectiveOperationException {
        List<Object> rows = new ArrayList<>();
        Set<Object> names = new HashSet<>();
        for (Object logger : configured()) {
            if (names.add(call(logger, "getName"))) {
                rows.add(row(call(logger, "getName"), call(logger, "getLevel"), true, call(logger, "isAdditive")));
            }
        }
        for (Object logger : (Collection<?>) call(context, "getLoggers")) {
            if (names.add(call(logger, "getName"))) {
                rows.add(row(call(logger, "getName"), call(logger, "getLevel"), false, true));
            }
        }
        return rows;
    }

    @Override
    public void setLevel(String name, String levelName) throws ReflectiveOperationException {
        Class<?> levels = Reflect.beside(context, PACKAGE + "Level");
        Object level = levels.getField(levelName).get(null);
        Object nearest = call(configuration(), "getLoggerConfig", name);
        if (name.equals(call(nearest, "getName"))) {
            call(nearest, "setLevel", level);
        } else {
            call(configuration(), "addLogger", name, Reflect.beside(context, PACKAGE + "core.config.LoggerConfig")
                    .getConstructor(String.class, levels, boolean.class).newInstance(name, level, true));
        }
        call(context, "updateLoggers");
    }

    private Object configuration() throws ReflectiveOperationException {
        return call(context, "getConfiguration");
    }

    /** The root comes first, and may come again. */
    private List<Object> configured() throws ReflectiveOperationException {
        List<Object> loggers = new ArrayList<>(List.of(call(configuration(), "getRootLogger")));
        loggers.addAll(((Map<?, ?>) call(configuration(), "getLoggers")).values());
        return loggers;
    }
}
