import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.Timer;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.function.BooleanSupplier;

/** Plants the fault that its argument names, beside threads that only look sick. Each line of input is a tick. */
public class Faults {
    interface Job { void run() throws Exception; }

    static final List<Object> KEPT = new CopyOnWriteArrayList<>();
    static final CountDownLatch BOTH = new CountDownLatch(2);
    static Job tick = () -> { };
    static volatile boolean done;
    static volatile long sink;

    static Runnable unchecked(Job job) {
        return () -> { try { job.run(); } catch (Exception e) { throw new IllegalStateException(e); } };
    }

    static Thread start(String name, Job job) {
        Thread thread = new Thread(unchecked(job), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void until(BooleanSupplier condition) throws Exception {
        while (!condition.getAsBoolean()) Thread.sleep(5);
    }

    static void reaches(Thread thread, String method) throws Exception {
        until(() -> thread.getStackTrace().length > 0 && thread.getStackTrace()[0].getMethodName().startsWith(method));
    }

    static void blocks(Thread thread) throws Exception { until(() -> thread.getState() == Thread.State.BLOCKED); }

    static void forever() throws Exception { Thread.sleep(Long.MAX_VALUE); }

    static void meet() {
        BOTH.countDown();
        while (BOTH.getCount() > 0) Thread.yield();
    }

    static Socket[] connection() throws Exception {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket[] ends = {new Socket(server.getInetAddress(), server.getLocalPort()), server.accept()};
        KEPT.add(ends);
        return ends;
    }

    static void harmlessThreads() throws Exception {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(12);
        pool.prestartAllCoreThreads();
        KEPT.add(pool);
        KEPT.add(new Timer("timer", true));
        Object signal = new Object();
        BlockingQueue<Object> queue = new LinkedBlockingQueue<>();
        for (int i = 0; i < 8; i++) {
            reaches(start("signalled-" + i, () -> { synchronized (signal) { signal.wait(); } }), "wait");
            reaches(start("consumer-" + i, queue::take), "park");
        }
        start("acceptor", () -> new ServerSocket(0, 1, InetAddress.getLoopbackAddress()).accept());
        start("selector", () -> Selector.open().select());
        start("keep-alive", () -> new CountDownLatch(1).await());
        start("ticker", () -> { while (true) Thread.sleep(50); });
        Socket[] ends = connection();
        start("chatty-server", () -> { while (true) { ends[1].getOutputStream().write(1); Thread.sleep(10); } });
        start("chatty-client", () -> { while (true) ends[0].getInputStream().read(); });
    }

    static volatile int phase, entered;

    static void parse() { entered = 0; while (phase == 0) sink++; }
    static void validate() { entered = 1; while (phase == 1) sink++; }
    static void store() { entered = 2; while (phase == 2) sink++; }

    /** Uses a whole core, but is somewhere else in each snapshot. */
    static void healthy() {
        start("busy-worker", () -> { while (true) { parse(); validate(); store(); } });
        tick = () -> { phase = (phase + 1) % 3; until(() -> entered == phase); };
    }

    static void mixedDeadlock() throws Exception {
        Object monitor = new Object();
        Lock lock = new ReentrantLock();
        Thread first = start("has-monitor", () -> { synchronized (monitor) { meet(); lock.lock(); } });
        Thread second = start("has-lock", () -> { lock.lock(); meet(); synchronized (monitor) { sink++; } });
        reaches(first, "park");
        blocks(second);
        reaches(start("victim", lock::lock), "park");
    }

    static void refreshCache(Object cache, InputStream remote) throws Exception {
        synchronized (cache) { remote.read(); }
    }

    static void contention() throws Exception {
        Object cache = new Object();
        Lock orders = new ReentrantLock();
        InputStream remote = connection()[0].getInputStream();
        Thread root = start("refresher", () -> refreshCache(cache, remote));
        until(() -> java.util.Arrays.toString(root.getStackTrace()).contains(".read"));
        blocks(start("middle", () -> { orders.lock(); synchronized (cache) { sink++; } }));
        for (int i = 0; i < 4; i++) blocks(start("reader-" + i, () -> { synchronized (cache) { sink++; } }));
        for (int i = 0; i < 6; i++) reaches(start("order-" + i, orders::lock), "park");
    }

    static void pollFlag() { while (!done) sink++; }

    static void spin() { start("spinner", Faults::pollFlag); }

    static void fetchQuote(InputStream remote) throws Exception { remote.read(); }

    static void stuck() throws Exception {
        InputStream remote = connection()[0].getInputStream();
        Thread thread = start("quote-fetcher", () -> fetchQuote(remote));
        until(() -> java.util.Arrays.toString(thread.getStackTrace()).contains("Native"));
    }

    static void leak() {
        tick = () -> {
            for (int i = 0; i < 15; i++) {
                ExecutorService forgotten = Executors.newFixedThreadPool(1);
                forgotten.submit(() -> { }).get();
                KEPT.add(forgotten);
            }
        };
    }

    static void warmUp() {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(500);
        KEPT.add(pool);
        tick = () -> { for (int i = 0; i < 15; i++) pool.submit(() -> { }).get(); };
    }

    static Object buildReport(ExecutorService pool, CyclicBarrier all, List<Thread> workers) throws Exception {
        all.await();
        Future<Integer> part = pool.submit(() -> 1);
        workers.add(Thread.currentThread());
        return part.get();
    }

    static void starvation() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        CyclicBarrier all = new CyclicBarrier(4);
        List<Thread> workers = new CopyOnWriteArrayList<>();
        for (int i = 0; i < 4; i++) pool.submit(() -> buildReport(pool, all, workers));
        until(() -> workers.size() == 4);
        for (Thread worker : workers) reaches(worker, "park");
    }

    static class Left { static int value; static { meet(); value = Right.value + 1; } }
    static class Right { static int value; static { meet(); value = Left.value + 1; } }

    static void classInit() throws Exception {
        start("loads-left", () -> sink = Left.value);
        start("loads-right", () -> sink = Right.value);
        BOTH.await();
    }

    static class Base { static Base instance; static { meet(); pause(); instance = new Derived(); } }
    static class Derived extends Base { }

    /** Nothing shows that the other thread has begun to initialize the subclass. */
    static void pause() { LockSupport.parkNanos(500_000_000L); done = true; }

    static void subclassInit() throws Exception {
        start("loads-base", () -> sink = Base.instance.hashCode());
        start("loads-derived", () -> { meet(); new Derived(); });
        until(() -> done);
    }

    static class Table {
        static int size;
        static { CompletableFuture.runAsync(() -> size = 1, task -> start("helper", task::run)).join(); }
    }

    static void lambdaInit() throws Exception { reaches(start("loads-table", () -> sink = Table.size), "park"); }

    static class Resource {
        @Override protected void finalize() throws Exception { done = true; forever(); }
    }

    static void finalizer() throws Exception {
        new Resource();
        until(() -> { System.gc(); return done; });
    }

    static void walk(int depth) throws Exception { if (depth == 0) forever(); else walk(depth - 1); }

    static void deep() throws Exception { reaches(start("walker", () -> walk(1500)), "sleep"); }

    static void parseAmount(int depth) { if (depth == 0) Integer.parseInt("none"); else parseAmount(depth - 1); }

    static void exceptions() {
        for (int i = 0; i < 5; i++) {
            start("importer-" + i, () -> {
                while (true) try { parseAmount(150); } catch (NumberFormatException e) { sink++; }
            });
        }
    }

    static void loadWhileLocked() throws Exception { synchronized (new ArrayList<>()) { BOTH.countDown(); forever(); } }

    static void pinning() throws Exception {
        for (int i = 0; i < 2; i++) {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, unchecked(Faults::loadWhileLocked));
        }
        BOTH.await();
    }

    static class Settings { static int size; static { meet(); unchecked(Faults::forever).run(); } }

    static void pinningInInitializer() throws Exception {
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) () -> sink = Settings.size);
        meet();
    }

    static void nothing() { }

    public static void main(String[] args) throws Exception {
        harmlessThreads();
        Faults.class.getDeclaredMethod(args[0]).invoke(null);
        do {
            tick.run();
            System.out.println("ready");
        } while (System.in.read() >= 0);
        Runtime.getRuntime().halt(0);
    }
}
