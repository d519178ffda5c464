package ycrash.agent;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;

/** A bounded copy of an exception and its causes. A very long chain loses its middle, never its root. */
final class Causes {
    private static final int MAX_FRAMES = 40;
    private static final int MAX_KEPT = 12;
    private static final int MAX_FOLLOWED = 1000;

    static List<Object> of(Throwable thrown) {
        List<Object> chain = new ArrayList<>();
        Set<Throwable> met = Collections.newSetFromMap(new IdentityHashMap<>());
        Throwable each = thrown;
        for (; each != null && met.size() < MAX_FOLLOWED && met.add(each); each = each.getCause()) {
            if (chain.size() == MAX_KEPT) {
                chain.remove(MAX_KEPT - 1);
            }
            StackTraceElement[] frames = each.getStackTrace();
            chain.add(Json.object(
                    "type", each.getClass().getName(),
                    "message", Json.clip(each.getMessage()),
                    "position", met.size() - 1,
                    "frames", Arrays.stream(frames).limit(MAX_FRAMES).toList(),
                    "frameCount", frames.length,
                    "suppressed", Arrays.stream(each.getSuppressed()).limit(3).map(Json::brief).toList()));
        }
        return chain;
    }
}
