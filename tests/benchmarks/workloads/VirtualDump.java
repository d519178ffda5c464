import java.util.concurrent.CountDownLatch;

/** N sleeping virtual threads, at 16 different depths. Needs JDK 21. Exits when stdin closes. */
public class VirtualDump {
    static void handle(int depth, CountDownLatch started) throws InterruptedException {
        if (depth > 0) handle(depth - 1, started);
        else { started.countDown(); Thread.sleep(3_600_000); }
    }

    public static void main(String[] args) throws Exception {
        int n = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(n);
        for (int i = 0; i < n; i++) {
            int depth = i % 16;
            Thread.ofVirtual().name("request-" + i).start(() -> {
                try { handle(depth, started); } catch (InterruptedException e) { throw new IllegalStateException(e); }
            });
        }
        started.await();
        System.out.println("ready");
        System.in.read();
    }
}
