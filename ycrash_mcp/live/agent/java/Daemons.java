package ycrash.agent;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The agent's threads. None keeps the JVM alive, and none lets an exception reach the application. */
final class Daemons {
    interface Task {
        void run() throws Exception;
    }

    static Thread start(String name, Task task) {
        Thread thread = new Thread(null, () -> quietly(task), "ycrash-agent-" + name, 0, false);
        thread.setDaemon(true);
        thread.setContextClassLoader(ClassLoader.getSystemClassLoader());
        thread.start();
        return thread;
    }

    static void everySecond(String name, Task task) {
        start(name, () -> {
            while (true) {
                pause(1000);
                quietly(task);
            }
        });
    }

    /** Clears an interrupt, which would turn every later pause into a busy loop. */
    static void pause(long millis) {
        Thread.interrupted();
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(millis));
    }

    /** Whether the task succeeded. */
    static boolean quietly(Task task) {
        try {
            task.run();
            return true;
        } catch (Throwable failure) {
            return false;
        }
    }
}
