import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A service with one planted fault, or none. Usage: java -Xmx64m Workload SCENARIO TICKS
 *
 * A tick is one request and a short sleep. Sizes follow the heap's, so any collector can run any scenario.
 */
public class Workload {
    static final long HEAP = Runtime.getRuntime().maxMemory();
    static final int PIECE = 4096;
    static final List<Object> KEPT = new ArrayList<>();
    static final Random RANDOM = new Random(1);
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        String scenario = args[0];
        int ticks = Integer.parseInt(args[1]);
        Object[] recent = new Object[pieces(scenario.equals("promotion") ? 0.25 : 0.02)];
        try {
            for (int tick = 0; tick < ticks; tick++) {
                if (!scenario.equals("promotion")) garbage(0.01);
                recent[RANDOM.nextInt(recent.length)] = new byte[PIECE];
                act(scenario, tick, (double) (tick + 1) / ticks, recent);
                if (!scenario.equals("overload")) Thread.sleep(Integer.getInteger("sleep", 2));
            }
        } catch (OutOfMemoryError expected) {
            Runtime.getRuntime().halt(0);
        }
    }

    static void act(String scenario, int tick, double done, Object[] recent) throws Exception {
        switch (scenario) {
            case "healthy":
                keep(0.15);
                break;
            case "cache":
                keep(0.4 * Math.min(1, done / 0.4));
                break;
            case "turnover": // The old generation fills with garbage and is collected, again and again.
                keep(0.25);
                for (int i = 0; i < pieces(0.0006); i++) KEPT.set(RANDOM.nextInt(KEPT.size()), new byte[PIECE]);
                break;
            case "one-gc":
                keep(0.15);
                if (tick == 100) System.gc();
                break;
            case "leak":
                keep(1.05 * done);
                break;
            case "slow-leak": // The log ends well before the heap does.
                keep(0.1 + 0.68 * done);
                break;
            case "explicit":
                keep(0.15);
                if (tick % 50 == 0) System.gc();
                break;
            case "humongous":
                keep(0.15);
                sink = new byte[3 << 20];
                break;
            case "promotion": // Everything lives just long enough to be promoted.
                for (int i = 0, n = pieces(0.005); i < n; i++) recent[(tick * n + i) % recent.length] = new byte[PIECE];
                break;
            case "overload": // The live data barely fits, from the start.
                keep(Double.parseDouble(System.getProperty("live", "0.85")));
                for (int i = 0; i < pieces(0.004); i++) KEPT.set(RANDOM.nextInt(KEPT.size()), new byte[PIECE]);
                break;
            case "classes":
                for (int i = 0; i < 20; i++) KEPT.add(new Loader().define());
                break;
            case "safepoint":
                if (tick == 0) spinWithoutSafepoints();
                break;
            default:
                throw new IllegalArgumentException(scenario);
        }
    }

    static int pieces(double shareOfHeap) {
        return (int) (HEAP * shareOfHeap / PIECE);
    }

    static void garbage(double shareOfHeap) {
        for (int i = 0; i < pieces(shareOfHeap); i++) sink = new byte[PIECE];
    }

    static void keep(double shareOfHeap) {
        while (KEPT.size() < pieces(shareOfHeap)) KEPT.add(new byte[PIECE]);
    }

    /** C2 leaves the safepoint check out of a counted loop, unless -XX:+UseCountedLoopSafepoints is on. */
    static void spinWithoutSafepoints() {
        Thread spinner = new Thread(() -> {
            for (int i = 0; i < 20_000; i++) sink = spin(1000);
            for (int i = 0; i < 4; i++) sink = spin(400_000_000);
        });
        spinner.start();
        while (spinner.isAlive()) garbage(0.0001);
    }

    static long spin(int rounds) {
        long value = 1;
        for (int i = 0; i < rounds; i++) value = value * 6364136223846793005L + (value >>> 7) + i;
        return value;
    }

    static class Leaf {}

    static class Loader extends ClassLoader {
        static byte[] code;

        Class<?> define() throws Exception {
            if (code == null) {
                ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                try (InputStream in = Workload.class.getResourceAsStream("Workload$Leaf.class")) {
                    for (int next; (next = in.read()) >= 0; ) bytes.write(next);
                }
                code = bytes.toByteArray();
            }
            return defineClass(null, code, 0, code.length);
        }
    }
}
