import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.http.*;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.Socket;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import javax.sql.DataSource;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat with 8 workers and a pool of 2 connections. `Server FOLDER leak` never gives a connection back. */
public class Server {
    static <T> T stub(Class<T> type) {
        return type.cast(Proxy.newProxyInstance(Server.class.getClassLoader(), new Class<?>[] {type}, (self, method, args) -> {
            Class<?> result = method.getReturnType();
            if (result == Connection.class) return stub(Connection.class);
            if (result == boolean.class) return method.getName().equals("isValid");
            return result == int.class ? (Object) 0 : null;
        }));
    }

    public static void main(String[] args) throws Exception {
        boolean leak = args[1].equals("leak");
        HikariDataSource pool = new HikariDataSource();
        pool.setDataSource(stub(DataSource.class));
        pool.setMaximumPoolSize(2);
        pool.setConnectionTimeout(600_000);
        pool.getConnection().close();

        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(args[0]);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxThreads", "8");
        Context context = tomcat.addContext("", null);
        CountDownLatch served = new CountDownLatch(leak ? 2 : 12);
        Tomcat.addServlet(context, "orders", new HttpServlet() {
            @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) {
                try {
                    Connection connection = pool.getConnection();
                    if (!leak) connection.close();
                    served.countDown();
                } catch (SQLException e) {
                    throw new IllegalStateException(e);
                }
            }
        });
        context.addServletMappingDecoded("/", "orders");
        tomcat.start();

        List<Socket> clients = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            clients.add(new Socket(InetAddress.getByName("127.0.0.1"), tomcat.getConnector().getLocalPort()));
            clients.get(i).getOutputStream().write("GET / HTTP/1.1\r\nHost: test\r\n\r\n".getBytes());
        }
        served.await();
        while (leak && pool.getHikariPoolMXBean().getThreadsAwaitingConnection() < 8) Thread.sleep(5);
        if (!leak) for (Socket client : clients) client.getInputStream().read();
        do System.out.println("ready"); while (System.in.read() >= 0);
        Runtime.getRuntime().halt(0);
    }
}
