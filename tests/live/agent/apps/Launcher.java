package launcher;

import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.jar.*;

/**
 * Starts shop.Shop outside the class path: from a folder or jar in a child loader, from two sibling
 * loaders, or from a jar inside the launcher's own jar, behind a URL handler as Spring Boot has.
 */
public class Launcher {
    public static ClassLoader sibling;

    public static void main(String[] arguments) throws Exception {
        URL place = arguments[0].equals("nested") ? nested(arguments[1]) : Path.of(arguments[1]).toUri().toURL();
        if (arguments[0].equals("twice")) {
            sibling = new URLClassLoader(new URL[] {place});
            sibling.loadClass("shop.Shop").getField("visitors").set(null, 7);
        }
        ClassLoader loader = new URLClassLoader(new URL[] {place});
        loader.loadClass("shop.Shop").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
    }

    private static URL nested(String entry) throws IOException {
        String outer = System.getProperty("java.class.path");
        // The handler's own copy, which no URL leads to.
        Path copy = Files.createTempFile(Path.of(outer).getParent(), "inner", null);
        Files.write(copy, Launcher.class.getResourceAsStream("/" + entry).readAllBytes());
        JarFile inner = new JarFile(copy.toFile());
        Files.delete(copy);
        return new URL("nested", "", -1, outer + "!/" + entry + "!/", new URLStreamHandler() {
            @Override
            protected URLConnection openConnection(URL url) throws IOException {
                String name = url.getFile().substring(url.getFile().lastIndexOf("!/") + 2);
                return new JarURLConnection(new URL("jar:file:" + outer + "!/")) {
                    @Override public void connect() { }
                    @Override public String getEntryName() { return name; }
                    @Override public JarFile getJarFile() { return inner; }
                    @Override public Manifest getManifest() { return null; }

                    @Override
                    public InputStream getInputStream() throws IOException {
                        if (inner.getEntry(name) == null) {
                            throw new FileNotFoundException(name);
                        }
                        return inner.getInputStream(inner.getEntry(name));
                    }
                };
            }
        });
    }
}
