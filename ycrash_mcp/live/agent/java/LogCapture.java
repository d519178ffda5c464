package ycrash.agent;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** Finds the logging frameworks that the application has loaded, and keeps them hooked. */
final class LogCapture {
    private static final int SECONDS_BETWEEN_SEARCHES = 10;
    /** Weak, so that an undeployed application can be collected. */
    private static final Map<Object, String> CONTEXTS = Collections.synchronizedMap(new WeakHashMap<>());
    private static volatile boolean hasJul;

    static {
        // The frameworks announce most reconfigurations. This catches the rest.
        AtomicInteger seconds = new AtomicInteger();
        Daemons.everySecond("logs", () -> {
            if (seconds.incrementAndGet() % SECONDS_BETWEEN_SEARCHES == 0) {
                search();
            }
            hooks().forEach(hook -> Daemons.quietly(hook::attach));
        });
    }

    static Object run(String command, List<String> arguments) throws Exception {
        Set<String> problems = search();
        Set<String> frameworks = new TreeSet<>();
        for (LogHook hook : hooks()) {
            try {
                hook.attach();
                frameworks.add(hook.framework());
            } catch (Exception | LinkageError failure) {
                problems.add(hook.framework() + ": " + Json.brief(failure));
            }
        }
        Object value = switch (command) {
            case "logs.read" -> buffer(arguments.get(0)).snapshot();
            case "logs.clear" -> buffer(arguments.get(0)).clear();
            case "logs.add" -> LogBuffer.PREFIXES.add(arguments.get(0));
            case "logs.remove" -> LogBuffer.PREFIXES.remove(arguments.get(0));
            case "logs.status" -> null;
            case "logs.loggers" -> loggers();
            case "logs.level" -> setLevel(arguments.get(0), arguments.get(1), arguments.subList(2, arguments.size()));
            default -> throw Refusal.unknown(command);
        };
        return Json.object(
                "value", value, "frameworks", frameworks, "problems", problems, "filters", LogBuffer.PREFIXES);
    }

    private static LogBuffer buffer(String name) {
        return name.equals("lines") ? LogBuffer.LINES : LogBuffer.EXCEPTIONS;
    }

    private static List<Object> loggers() throws Exception {
        List<Object> loggers = new ArrayList<>();
        for (LogHook hook : hooks()) {
            loggers.addAll(hook.loggers());
        }
        return loggers;
    }

    private static List<Object> setLevel(String logger, String level, List<String> frameworks) throws Exception {
        for (LogHook hook : hooks()) {
            if (frameworks.contains(hook.framework())) {
                hook.setLevel(logger, level);
            }
        }
        return loggers();
    }

    /** Looks only at classes that are loaded: starting a framework is the application's business. */
    private static Set<String> search() {
        Set<String> problems = new TreeSet<>();
        for (Class<?> type : Reflect.instrumentation.getAllLoadedClasses()) {
            try {
                switch (type.getName()) {
                    case Log4j2Hook.CONTEXT -> Log4j2Hook.contexts(type).forEach(each -> found(each, type));
                    case LogbackHook.CONTEXT -> LogbackHook.contexts(type).forEach(each -> found(each, type));
                    case "java.util.logging.LogManager$RootLogger" -> hasJul = true;
                    default -> { }
                }
            } catch (Exception | LinkageError failure) {
                problems.add(type.getName() + ": " + Json.brief(failure));
            }
        }
        return problems;
    }

    private static void found(Object context, Class<?> type) {
        CONTEXTS.put(context, type.getName());
    }

    private static List<LogHook> hooks() {
        List<LogHook> hooks = new ArrayList<>();
        CONTEXTS.forEach((context, type) ->
                hooks.add(type.equals(Log4j2Hook.CONTEXT) ? new Log4j2Hook(context) : new LogbackHook(context)));
        if (hasJul) {
            hooks.addAll(JulHook.beside(!hooks.isEmpty()));
        }
        return hooks;
    }
}
