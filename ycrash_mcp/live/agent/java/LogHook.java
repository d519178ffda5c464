package ycrash.agent;

import java.util.List;

/** One logger context of one logging framework. Levels have Log4j's names, and the root logger is "". */
interface LogHook {
    /** Differs between versions of the agent, which may share a JVM. */
    String NAME = "ycrash-agent-" + Integer.toHexString(LogHook.class.hashCode());

    String framework();

    /**
     * Puts the hook on the root logger and on each logger that passes nothing up, and on no other. It takes
     * no lock of the agent's, because frameworks call it while they hold theirs.
     */
    void attach() throws Exception;

    List<Object> loggers() throws Exception;

    void setLevel(String logger, String level) throws Exception;

    default Object row(Object name, Object level, boolean configured, Object additive) {
        return Json.object(
                "name", name, "level", level, "configured", configured, "additive", additive, "framework", framework());
    }
}
