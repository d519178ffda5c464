import com.sun.management.HotSpotDiagnosticMXBean;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat with six applications, dumped after it has served requests on loopback.
 * Usage: Server FILE idle|sessions|redeployed REQUESTS
 */
public class Server {
    static final int CLIENTS = 200;
    static final List<Object> REGISTRY = new ArrayList<>();

    public static class Page extends HttpServlet {}

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(".");
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Path classes = Files.createDirectories(Path.of("webapps/app/WEB-INF/classes"));
        try (InputStream page = Server.class.getResourceAsStream("Server$Page.class")) {
            Files.copy(page, classes.resolve("Server$Page.class"));
        }
        CountDownLatch allBusy = new CountDownLatch(CLIENTS);
        List<Context> contexts = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            Context context = tomcat.addContext("/app" + i, "app");
            Tomcat.addServlet(context, "page", new HttpServlet() {
                @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
                    allBusy.countDown();
                    try { allBusy.await(60, TimeUnit.SECONDS); } catch (InterruptedException e) { throw new IOException(e); }
                    if (args[1].equals("sessions")) {
                        List<String> history = new ArrayList<>();
                        for (int k = 0; k < 100; k++) history.add(request.getSession().getId() + "/item/" + k);
                        request.getSession().setAttribute("history", history);
                    }
                    response.getWriter().print("hello");
                }
            });
            context.addServletMappingDecoded("/", "page");
            contexts.add(context);
        }
        tomcat.start();
        for (Context context : contexts) context.getLoader().getClassLoader().loadClass("Server$Page");
        URL url = new URL("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/app0/");
        List<Thread> clients = new ArrayList<>();
        for (int i = 0; i < CLIENTS; i++) clients.add(new Thread(() -> fetch(url, Integer.parseInt(args[2]) / CLIENTS)));
        clients.forEach(Thread::start);
        for (Thread client : clients) client.join();
        if (args[1].equals("redeployed")) {
            REGISTRY.add(contexts.get(1).getLoader().getClassLoader().loadClass("Server$Page").getConstructor().newInstance());
            contexts.get(1).stop();
        }
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[0], true);
        Runtime.getRuntime().halt(0);
    }

    static void fetch(URL url, int count) {
        for (int i = 0; i < count; i++) {
            try (InputStream body = url.openStream()) { body.readAllBytes(); } catch (IOException e) { throw new IllegalStateException(e); }
        }
    }
}
