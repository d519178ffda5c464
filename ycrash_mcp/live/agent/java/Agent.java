package ycrash.agent;

import java.lang.instrument.Instrumentation;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;

/** The commands. Each part is loaded by its first command, so a missing JDK module costs only that part. */
public final class Agent implements Consumer<Path> {
    private final Listener listener = new Listener(Agent::run);

    public Agent(Instrumentation instrumentation) {
        Reflect.instrumentation = instrumentation;
    }

    @Override
    public void accept(Path folder) {
        listener.listenIn(folder);
    }

    private static Object run(List<String> words) throws Exception {
        String command = words.get(0);
        List<String> arguments = words.subList(1, words.size());
        switch (command.substring(0, command.indexOf('.'))) {
            case "mbeans":
                require("java.management", "MBeans");
                return MBeans.run(command, arguments);
            case "logs":
                return LogCapture.run(command, arguments);
            case "objects":
                return Inspector.run(arguments);
            case "shell":
                require("jdk.jshell", "JShell");
                return Sessions.run(command, arguments);
            default:
                throw Refusal.unknown(command);
        }
    }

    private static void require(String module, String feature) {
        if (!Reflect.hasModule(module)) {
            throw new Refusal("This JVM has no " + feature + ": it runs without the module " + module
                    + ". Start it on a full JDK, with --add-modules " + module + " if it limits its modules."
                    + " The other tools work without it.");
        }
    }
}
