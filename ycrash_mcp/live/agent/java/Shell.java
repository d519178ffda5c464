package ycrash.agent;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import jdk.jshell.DeclarationSnippet;
import jdk.jshell.Diag;
import jdk.jshell.JShell;
import jdk.jshell.Snippet;
import jdk.jshell.SnippetEvent;
import jdk.jshell.SourceCodeAnalysis.CompletionInfo;
import jdk.jshell.UnresolvedReferenceException;

/** One JShell, with {@code context} bound. It evaluates one piece of code at a time, under a time limit. */
final class Shell {
    private static final int TICK_MILLIS = 50;
    private static final int GRACE_TICKS = 20;
    /** Older JDKs stop a snippet by killing its thread wherever it is. */
    private static final boolean STOPS_SAFELY = Runtime.version().feature() >= 20;
    private static final List<String> PACKAGES = List.of(
            "java.io", "java.nio.file", "java.util", "java.util.concurrent", "java.util.function", "java.util.stream");

    final String loaderName;
    private final SnippetRunner runner;
    private final JShell shell;
    private volatile AppClasses classes;
    private volatile String remaining;
    private volatile boolean timedOut;

    Shell(String loaderName) {
        this.loaderName = loaderName;
        classes = new AppClasses(loaderName);
        runner = new SnippetRunner(new SnippetLoader(() -> classes));
        shell = JShell.builder().executionEngine(runner, Map.of())
                .fileManager(standard -> new AppFiles(standard, () -> classes).manager()).build();
        PACKAGES.forEach(name -> shell.eval("import " + name + ".*;"));
        // In a block, which has no value: JShell would call toString on every object in the context.
        shell.eval("java.util.Map<String, Object> context;");
        shell.eval("{ context = (java.util.Map<String, Object>)"
                + " ((java.util.concurrent.Callable<?>) new Object() {}.getClass().getClassLoader()).call(); }");
        Throwable failure = runner.takeThrown();
        if (failure != null) {
            close();
            throw new Refusal("The context could not be bound: " + Json.brief(failure));
        }
    }

    /** With {@code stuckIn} in the result, the code is still running and the shell is of no more use. */
    Map<String, Object> evaluate(String code, long limitMillis) throws InterruptedException {
        classes = new AppClasses(loaderName);
        remaining = code;
        timedOut = false;
        List<Object> events = new CopyOnWriteArrayList<>();
        Map<String, Object> result = Json.object("events", events);
        try (Output output = new Output()) {
            Thread worker = Daemons.start("jshell", () -> {
                output.capture();
                Thread.currentThread().setContextClassLoader(classes.mainLoader());
                evaluateAll(events);
            });
            for (long ran = 0; worker.isAlive() && ran < limitMillis; ran += runner.isRunning() ? TICK_MILLIS : 0) {
                worker.join(TICK_MILLIS);
            }
            if (worker.isAlive()) {
                result.putAll(Json.object("timedOut", true, "stuckIn", halt(worker)));
            }
            result.putAll(Json.object("out", output.out.text(), "err", output.err.text()));
        }
        result.put("notRun", Json.clip(remaining.strip()));
        return result;
    }

    /** Stops at the first snippet that fails, since what follows was written to rely on it. */
    private void evaluateAll(List<Object> events) {
        try {
            boolean succeeded = true;
            while (succeeded && !timedOut && !remaining.isBlank()) {
                CompletionInfo next = shell.sourceCodeAnalysis().analyzeCompletion(remaining);
                String source = next.completeness().isComplete() ? next.source() : remaining;
                remaining = next.completeness().isComplete() ? next.remaining() : "";
                for (SnippetEvent event : shell.eval(source)) {
                    if (event.causeSnippet() == null) {
                        Throwable thrown = runner.takeThrown();
                        events.add(describe(event, timedOut ? null : thrown));
                        succeeded &= thrown == null && event.status() != Snippet.Status.REJECTED;
                    }
                }
            }
        } catch (Throwable failure) {
            events.add(Json.object("source", "", "status", "REJECTED", "diagnostics", List.of(Json.brief(failure))));
        }
    }

    private Object describe(SnippetEvent event, Throwable thrown) {
        Snippet snippet = event.snippet();
        Map<String, Object> described = Json.object(
                "source", Json.clip(snippet.source().strip()),
                "status", timedOut ? "STOPPED" : event.status(),
                "value", timedOut || thrown != null ? null : event.value(),
                "diagnostics", shell.diagnostics(snippet).filter(Diag::isError).limit(10)
                        .map(each -> Json.clip(each.getMessage(Locale.ROOT))).toList());
        if (snippet instanceof DeclarationSnippet declaration) {
            described.put("unresolved", shell.unresolvedDependencies(declaration).toList());
        }
        if (thrown != null) {
            Throwable reported = event.exception() instanceof UnresolvedReferenceException
                    ? event.exception() : thrown;
            described.put("thrown", Causes.of(reported));
        }
        return described;
    }

    /** Null once the code has stopped, or else where it is. */
    private String halt(Thread worker) throws InterruptedException {
        timedOut = true;
        StackTraceElement frame = null;
        for (int tick = 0; tick < GRACE_TICKS && worker.isAlive(); tick++) {
            runner.interrupt();
            worker.join(TICK_MILLIS);
            frame = frame != null ? frame : runner.applicationFrame();
        }
        if (worker.isAlive() && (STOPS_SAFELY || frame == null)) {
            Daemons.quietly(shell::stop);
            worker.join(5000);
        }
        return !worker.isAlive() ? null : frame == null ? "the JDK's code" : frame.toString();
    }

    void close() {
        Daemons.quietly(shell::close);
    }
}
