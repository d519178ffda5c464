package ycrash.agent;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;

/** The latest log events. It keeps text alone, so it holds on to none of the application's objects. */
final class LogBuffer {
    static final LogBuffer LINES = new LogBuffer(1000);
    static final LogBuffer EXCEPTIONS = new LogBuffer(50);
    /** If there are any, only loggers whose names begin with one are captured. */
    static final Set<String> PREFIXES = new CopyOnWriteArraySet<>();

    private final int capacity;
    private final Deque<Object> events = new ArrayDeque<>();
    private long seen;
    private long since = System.currentTimeMillis();

    private LogBuffer(int capacity) {
        this.capacity = capacity;
    }

    static void record(Object millis, Object level, Object logger, Object thread, Object message, Object thrown) {
        String name = logger == null ? "" : logger.toString();
        if (!PREFIXES.isEmpty() && PREFIXES.stream().noneMatch(name::startsWith)) {
            return;
        }
        List<Object> line = Arrays.asList(millis, level.toString(), Json.clip(name), Json.clip((String) thread),
                Json.clip(String.valueOf(message)), thrown == null ? null : thrown.getClass().getName());
        LINES.add(line);
        if (thrown instanceof Throwable throwable) {
            EXCEPTIONS.add(List.of(line, Causes.of(throwable)));
        }
    }

    private synchronized void add(Object event) {
        if (events.size() == capacity) {
            events.removeFirst();
        }
        events.add(event);
        seen++;
    }

    synchronized Object snapshot() {
        return Json.object("events", new ArrayList<>(events), "capacity", capacity, "seen", seen, "since", since);
    }

    synchronized int clear() {
        int count = events.size();
        events.clear();
        seen = 0;
        since = System.currentTimeMillis();
        return count;
    }
}
