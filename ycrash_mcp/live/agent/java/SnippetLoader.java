package ycrash.agent;

import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import jdk.jshell.execution.LoaderDelegate;
import jdk.jshell.spi.ExecutionControl.ClassBytecodes;
import jdk.jshell.spi.ExecutionControl.NotImplementedException;

/** Defines a session's snippets, and links them to the application's live classes. */
final class SnippetLoader extends ClassLoader implements LoaderDelegate, Callable<Object> {
    private final Map<String, byte[]> snippets = new ConcurrentHashMap<>();
    private final Supplier<AppClasses> classes;

    SnippetLoader(Supplier<AppClasses> classes) {
        super("ycrash-jshell", getPlatformClassLoader());
        this.classes = classes;
    }

    /** How a snippet gets {@code context} without naming a class of the agent. */
    @Override
    public Object call() throws Exception {
        return Inspector.context();
    }

    /** An application's module seldom exports its own packages, so they are opened to this session. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Class<?> type = super.loadClass(name, resolve);
        if (!Reflect.isJdk(type)) {
            Reflect.open(type, getUnnamedModule());
        }
        return type;
    }

    @Override
    public Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] code = snippets.get(name);
        if (code == null) {
            return classes.get().find(name);
        }
        synchronized (this) {
            Class<?> defined = findLoadedClass(name);
            return defined != null ? defined : defineClass(name, code, 0, code.length);
        }
    }

    @Override
    public void load(ClassBytecodes[] compiled) {
        for (ClassBytecodes each : compiled) {
            snippets.put(each.name(), each.bytecodes());
        }
    }

    @Override
    public void classesRedefined(ClassBytecodes[] compiled) {
        load(compiled);
    }

    @Override
    public void addToClasspath(String path) throws NotImplementedException {
        throw new NotImplementedException("The class path is the application's.");
    }
}
