import java.util.Random;
import java.util.concurrent.CountDownLatch;

/** N threads about 60 frames deep, no two alike, each holding a monitor of its own. A line of input moves them all. */
public class DistinctDump {
    static volatile CountDownLatch parked, release = new CountDownLatch(1);

    static void route(int n, Random r) throws Exception { if (n <= 0) rest(); else if (r.nextBoolean()) filter(n - 1, r); else service(n - 1, r); }
    static void filter(int n, Random r) throws Exception { if (n <= 0) rest(); else if (r.nextBoolean()) service(n - 1, r); else route(n - 1, r); }
    static void service(int n, Random r) throws Exception { if (n <= 0) rest(); else if (r.nextBoolean()) route(n - 1, r); else filter(n - 1, r); }

    static void rest() throws Exception {
        CountDownLatch next = release;
        synchronized (Thread.currentThread()) { parked.countDown(); next.await(); }
    }

    public static void main(String[] args) throws Exception {
        int n = Integer.parseInt(args[0]);
        parked = new CountDownLatch(n);
        for (int i = 0; i < n; i++) {
            Random random = new Random(i);
            Thread thread = new Thread(null, () -> {
                try { while (true) route(55, random); } catch (Exception e) { throw new IllegalStateException(e); }
            }, "worker-" + i, 256 * 1024);
            thread.setDaemon(true);
            thread.start();
        }
        while (true) {
            parked.await();
            System.out.println("ready");
            if (System.in.read() < 0) Runtime.getRuntime().halt(0);
            CountDownLatch waiting = release;
            parked = new CountDownLatch(n);
            release = new CountDownLatch(1);
            waiting.countDown();
        }
    }
}
