package ycrash.agent;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** The JShell sessions by id. They live here so that they expire even if every server has gone. */
final class Sessions {
    private static final long DEFAULT_IDLE_MILLIS = TimeUnit.MINUTES.toMillis(30);
    /** Oldest first. */
    private static final Map<String, Session> OPEN = new LinkedHashMap<>();
    private static int maxSessions = 10;

    static {
        Daemons.everySecond("sessions", Sessions::expire);
    }

    private static final class Session {
        final ReentrantLock evaluating = new ReentrantLock(true);
        Shell shell;
        long idleMillis = DEFAULT_IDLE_MILLIS;
        long lastUsed = System.nanoTime();
        int callers;
        /** Nobody has asked for it by its id. */
        boolean disposable = true;
    }

    static Object run(String command, List<String> arguments) throws InterruptedException {
        return switch (command) {
            case "shell.evaluate" -> evaluate(arguments.get(0), Boolean.parseBoolean(arguments.get(1)),
                    Boolean.parseBoolean(arguments.get(2)), arguments.get(3), Long.parseLong(arguments.get(4)),
                    arguments.get(5));
            case "shell.close" -> close(arguments.get(0));
            case "shell.extend" -> extend(arguments.get(0), Long.parseLong(arguments.get(1)));
            case "shell.limit" -> limit(arguments);
            default -> throw Refusal.unknown(command);
        };
    }

    private static Object evaluate(
            String id, boolean named, boolean reset, String loader, long limitMillis, String code)
            throws InterruptedException {
        Map<String, Object> result = Json.object();
        Session session = enter(id, named, result);
        try {
            if (!session.evaluating.tryLock(limitMillis, TimeUnit.MILLISECONDS)) {
                throw new Refusal("The session is still busy with an earlier call, so this code was not run.");
            }
            try {
                result.put("newSession", prepare(session, reset, loader));
                result.putAll(session.shell.evaluate(code, limitMillis));
                if (result.get("stuckIn") != null) {
                    session.shell = null;
                }
                return result;
            } finally {
                session.evaluating.unlock();
            }
        } finally {
            leave(id, session);
        }
    }

    /** Whether the shell is a new one. */
    private static boolean prepare(Session session, boolean reset, String loader) {
        Shell old = session.shell;
        if (old != null && !reset) {
            if (!loader.isEmpty() && !loader.equals(old.loaderName)) {
                throw new Refusal("A session keeps the class_loader that it began with. Pass reset to change it.");
            }
            return false;
        }
        session.shell = new Shell(loader);
        if (old != null) {
            old.close();
        }
        return true;
    }

    private static synchronized Session enter(String id, boolean named, Map<String, Object> result) {
        if (!OPEN.containsKey(id) && OPEN.size() >= maxSessions) {
            result.put("evicted", makeRoom());
        }
        Session session = OPEN.computeIfAbsent(id, each -> new Session());
        session.disposable &= !named;
        session.callers++;
        return session;
    }

    private static String makeRoom() {
        for (String id : OPEN.keySet()) {
            if (OPEN.size() == maxSessions && OPEN.get(id).disposable && OPEN.get(id).callers == 0) {
                close(id);
                return id;
            }
        }
        throw new Refusal(OPEN.size() + " JShell sessions are open, and the limit is " + maxSessions
                + ". Use one of them, or let jshell_session_manager close one or raise the limit.");
    }

    private static synchronized void leave(String id, Session session) {
        session.callers--;
        session.lastUsed = System.nanoTime();
        if (session.shell == null && session.callers == 0) {
            OPEN.remove(id, session);
        }
        releaseIfClosed(id, session);
    }

    private static synchronized boolean close(String id) {
        Session session = OPEN.remove(id);
        if (session != null) {
            releaseIfClosed(id, session);
        }
        return session != null;
    }

    /** A session that is closed in mid-call is released by its last caller. */
    private static void releaseIfClosed(String id, Session session) {
        if (OPEN.get(id) != session && session.callers == 0 && session.shell != null) {
            session.shell.close();
        }
    }

    private static synchronized boolean extend(String id, long idleMillis) {
        Session session = OPEN.get(id);
        if (session != null) {
            session.idleMillis = idleMillis;
            session.lastUsed = System.nanoTime();
            session.disposable = false;
        }
        return session != null;
    }

    private static synchronized Object limit(List<String> newLimit) {
        newLimit.forEach(limit -> maxSessions = Integer.parseInt(limit));
        return Json.object("active_sessions", OPEN.size(), "max_sessions", maxSessions);
    }

    private static synchronized void expire() {
        Map.copyOf(OPEN).forEach((id, session) -> {
            long idleMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - session.lastUsed);
            if (session.callers == 0 && idleMillis > session.idleMillis) {
                close(id);
            }
        });
    }
}
