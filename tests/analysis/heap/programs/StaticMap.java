import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;

/** Keeps every session in a static map, and dumps its own heap. Usage: java StaticMap FILE [SESSIONS] */
public class StaticMap {
    static final class Session {
        final String user;
        final byte[] cart = new byte[16 * 1024];

        Session(int number) {
            user = "user-" + number;
            System.arraycopy(user.getBytes(), 0, cart, 0, user.length());
        }
    }

    static final Map<Integer, Session> SESSIONS = new HashMap<>();

    public static void main(String[] args) throws Exception {
        int count = args.length > 1 ? Integer.parseInt(args[1]) : 2400;
        for (int number = 0; number < count; number++) {
            SESSIONS.put(number, new Session(number));
        }
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[0], true);
    }
}
