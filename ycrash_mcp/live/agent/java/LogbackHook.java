package ycrash.agent;

import static ycrash.agent.Reflect.call;

import java.util.ArrayList;
import java.util.List;

/** Logback, through a proxy of its Appender interface. */
record LogbackHook(Object context) implements LogHook {
    static final String CONTEXT = "ch.qos.logback.classic.LoggerContext";

    private static final String PACKAGE = "ch.qos.logback.";
    private static final String ROOT = "ROOT";

    static List<Object> contexts(Class<?> type) throws ReflectiveOperationException {
        Class<?> slf4j = Class.forName("org.slf4j.LoggerFactory", false, type.getClassLoader());
        Object factory = call(slf4j, "getILoggerFactory");
        return type.isInstance(factory) ? List.of(factory) : List.of();
    }

    @Override
    public String framework() {
        return "logback";
    }

    @Override
    public void attach() throws ReflectiveOperationException {
        for (Object logger : all()) {
            boolean wanted = ROOT.equals(call(logger, "getName")) || !(Boolean) call(logger, "isAdditive");
            boolean present = call(logger, "getAppender", NAME) != null;
            if (wanted && !present) {
                call(logger, "addAppender", appender());
            } else if (present && !wanted) {
                call(logger, "detachAppender", NAME);
            }
        }
        Class<?> type = Reflect.beside(context, PACKAGE + "classic.spi.LoggerContextListener");
        Object listener = Reflect.implement(type, NAME, (method, arguments) -> switch (method) {
            case "isResetResistant" -> true;
            case "onReset", "onStart" -> Daemons.quietly(this::attach);
            default -> null;
        });
        if (!((List<?>) call(context, "getCopyOfListenerList")).contains(listener)) {
            call(context, "addListener", listener);
        }
    }

    private Object appender() throws ReflectiveOperationException {
        return Reflect.implement(Reflect.beside(context, PACKAGE + "core.Appender"), NAME, (method, arguments) ->
                switch (method) {
                    case "doAppend" -> Daemons.quietly(() -> copy(arguments[0]));
                    case "isStarted" -> true;
                    case "getContext" -> context;
                    case "getCopyOfAttachedFiltersList" -> List.of();
                    default -> null;
                });
    }

    private static void copy(Object event) throws ReflectiveOperationException {
        Object thrown = call(event, "getThrowableProxy");
        LogBuffer.record(call(event, "getTimeStamp"), call(event, "getLevel"), call(event, "getLoggerName"),
                call(event, "getThreadName"), call(event, "getFormattedMessage"),
                thrown == null ? null : call(thrown, "getThrowable"));
    }

    @Override
    public List<Object> loggers() throws ReflectiveOperationException {
        List<Object> rows = new ArrayList<>();
        for (Object logger : all()) {
            Object name = call(logger, "getName");
            rows.add(row(ROOT.equals(name) ? "" : name, call(logger, "getEffectiveLevel"),
                    call(logger, "getLevel") != null, call(logger, "isAdditive")));
        }
        return rows;
    }

    @Override
    public void setLevel(String name, String levelName) throws ReflectiveOperationException {
        // Logback has nothing above ERROR.
        String known = levelName.equals("FATAL") ? "ERROR" : levelName;
        Object level = Reflect.beside(context, PACKAGE + "classic.Level").getField(known).get(null);
        call(call(context, "getLogger", name.isEmpty() ? ROOT : name), "setLevel", level);
    }

    private List<?> all() throws ReflectiveOperationException {
        return (List<?>) call(context, "getLoggerList");
    }
}
