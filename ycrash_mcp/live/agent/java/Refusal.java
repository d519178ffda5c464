package ycrash.agent;

/** A failure whose message is written for the user. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;

    Refusal(String message) {
        super(message, null, false, false);
    }

    static Refusal unknown(String command) {
        return new Refusal("The agent has no command " + command + ".");
    }
}
