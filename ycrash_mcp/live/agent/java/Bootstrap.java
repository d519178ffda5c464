package ycrash.agent;

import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Starts each version of the agent once, in a class loader of its own.
 *
 * <p>A JVM keeps the first copy of this class for good, so later versions must suit it as it is.
 */
public final class Bootstrap {
    private static final Map<String, Consumer<Path>> AGENTS = new HashMap<>();

    /** The options are {@code version,folder}, and the folder holds the jar. */
    public static synchronized void agentmain(String options, Instrumentation instrumentation) {
        String[] parts = options.split(",", 2);
        Path folder = Path.of(parts[1]);
        try {
            if (!AGENTS.containsKey(parts[0])) {
                AGENTS.put(parts[0], create(folder, instrumentation));
            }
            AGENTS.get(parts[0]).accept(folder);
        } catch (Throwable failure) {
            try {
                Files.writeString(folder.resolve("failure"), failure.toString());
            } catch (IOException unwritable) {
                // The server still notices that no socket appeared.
            }
        }
    }

    @SuppressWarnings("unchecked")
    private static Consumer<Path> create(Path folder, Instrumentation instrumentation) throws Exception {
        URL[] jar = {folder.resolve("agent.jar").toUri().toURL()};
        ClassLoader loader = new URLClassLoader("ycrash-agent", jar, ClassLoader.getPlatformClassLoader());
        Class<?> agent = loader.loadClass("ycrash.agent.Agent");
        return (Consumer<Path>) agent.getConstructor(Instrumentation.class).newInstance(instrumentation);
    }
}
