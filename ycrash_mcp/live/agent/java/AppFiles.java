package ycrash.agent;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;

/** Shows JShell's compiler the application's class files as its class path. */
record AppFiles(StandardJavaFileManager standard, Supplier<AppClasses> classes) implements InvocationHandler {
    StandardJavaFileManager manager() {
        Class<?>[] type = {StandardJavaFileManager.class};
        return (StandardJavaFileManager) Proxy.newProxyInstance(AppFiles.class.getClassLoader(), type, this);
    }

    @Override
    public Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
        String name = method.getName();
        if (name.equals("list") && arguments[0] == StandardLocation.CLASS_PATH) {
            return list((String) arguments[1]);
        } else if (name.equals("inferBinaryName") && arguments[1] instanceof ClassFile file) {
            return file.binaryName;
        } else if (name.equals("getLocationAsPaths")) {
            // JShell would index every class on these paths, for completions that nobody asks for.
            return List.of();
        }
        try {
            return method.invoke(standard, arguments);
        } catch (InvocationTargetException thrown) {
            throw thrown.getCause();
        }
    }

    /** Class files only: a source file on the class path would be compiled into a second copy. */
    private List<JavaFileObject> list(String packageName) throws IOException {
        List<JavaFileObject> files = new ArrayList<>();
        if (!packageName.isEmpty() && !packageName.equals("REPL")) {
            classes.get().namesIn(packageName).forEach(name -> files.add(new ClassFile(name, classes)));
            Set<JavaFileObject.Kind> kinds = Set.of(JavaFileObject.Kind.CLASS);
            standard.list(StandardLocation.CLASS_PATH, packageName, kinds, false).forEach(files::add);
        }
        return files;
    }

    private static final class ClassFile extends SimpleJavaFileObject {
        private final String binaryName;
        private final Supplier<AppClasses> classes;

        ClassFile(String binaryName, Supplier<AppClasses> classes) {
            super(URI.create("app:/" + URLEncoder.encode(binaryName, StandardCharsets.UTF_8) + ".class"), Kind.CLASS);
            this.binaryName = binaryName;
            this.classes = classes;
        }

        @Override
        public InputStream openInputStream() throws IOException {
            return classes.get().classFile(binaryName).openStream();
        }
    }
}
