package launcher;

import java.io.File;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Deploys the working folder in Tomcat twice, and leaks the first deployment's loader. It opens no port. */
public class Redeployer {
    static Class<?> leaked;

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        String folder = new File("").getAbsolutePath();
        Context first = tomcat.addContext("/shop", folder);
        tomcat.start();
        leaked = first.getLoader().getClassLoader().loadClass("shop.Shop");
        tomcat.getHost().removeChild(first);
        Class<?> shop = tomcat.addContext("/shop", folder).getLoader().getClassLoader().loadClass("shop.Shop");
        shop.getMethod("main", String[].class).invoke(null, (Object) new String[0]);
    }
}
