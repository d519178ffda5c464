package ycrash.agent;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;

/** What an evaluation's threads print. The application's threads go on printing where they did. */
final class Output implements AutoCloseable {
    private static final int MAX_BYTES = 10_000;
    private static final InheritableThreadLocal<Output> CURRENT = new InheritableThreadLocal<>();
    private static int openCount;

    final Kept out = new Kept();
    final Kept err = new Kept();
    private final PrintStream outPrinter = new PrintStream(out, true, UTF_8);
    private final PrintStream errPrinter = new PrintStream(err, true, UTF_8);
    private volatile boolean closed;

    Output() {
        synchronized (Output.class) {
            openCount++;
            System.setOut(System.out instanceof Router ? System.out : new Router(System.out, false));
            System.setErr(System.err instanceof Router ? System.err : new Router(System.err, true));
        }
    }

    /** For this thread, and the threads that it starts. */
    void capture() {
        CURRENT.set(this);
    }

    @Override
    public void close() {
        closed = true;
        synchronized (Output.class) {
            if (--openCount == 0) {
                System.setOut(System.out instanceof Router router ? router.original : System.out);
                System.setErr(System.err instanceof Router router ? router.original : System.err);
            }
        }
    }

    /** The beginning of a stream, and its length. */
    static final class Kept extends OutputStream {
        private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        private long total;

        @Override
        public synchronized void write(int value) {
            if (total++ < MAX_BYTES) {
                bytes.write(value);
            }
        }

        synchronized String text() {
            return bytes.toString(UTF_8) + (total > MAX_BYTES ? "... (" + total + " bytes in all)" : "");
        }
    }

    /** Passes text on as text, so that each target keeps its own encoding. */
    private static final class Router extends PrintStream {
        private final PrintStream original;
        private final boolean isErr;

        Router(PrintStream original, boolean isErr) {
            super(original);
            this.original = original;
            this.isErr = isErr;
        }

        private PrintStream target() {
            Output output = CURRENT.get();
            return output == null || output.closed ? original : isErr ? output.errPrinter : output.outPrinter;
        }

        @Override public void write(int value) { target().write(value); }
        @Override public void write(byte[] bytes, int start, int length) { target().write(bytes, start, length); }
        @Override public void print(char value) { target().print(value); }
        @Override public void print(char[] value) { target().print(value); }
        @Override public void print(String value) { target().print(value); }
        @Override public void print(Object value) { target().print(value); }
        @Override public void println(String value) { target().println(value); }
        @Override public void println(Object value) { target().println(value); }
        @Override public void flush() { target().flush(); }
        @Override public void close() { target().close(); }
    }
}
