package talker;

import java.io.*;
import java.util.logging.Level;
import java.util.logging.LogManager;
import java.util.logging.Logger;

/**
 * Logs on request, through the framework that its argument names. A request is a line, "verb logger
 * message", and is answered with "done". The logger shop.audit passes nothing up.
 */
public class Talker {
    interface Framework {
        void log(boolean debug, String logger, String message, Throwable thrown);

        void configure() throws Exception;
    }

    static class Log4j2 implements Framework {
        public void log(boolean debug, String logger, String message, Throwable thrown) {
            var level = org.apache.logging.log4j.Level.valueOf(debug ? "DEBUG" : thrown == null ? "INFO" : "ERROR");
            org.apache.logging.log4j.LogManager.getLogger(logger).log(level, "{}", message, thrown);
        }

        public void configure() throws Exception {
            var context = org.apache.logging.log4j.core.LoggerContext.getContext(false);
            var source = new org.apache.logging.log4j.core.config.ConfigurationSource(stream(
                    "<Configuration><Appenders><Null name='none'/></Appenders><Loggers>"
                    + "<Logger name='shop.audit' level='info' additivity='false'/>"
                    + "<Root level='info'><AppenderRef ref='none'/></Root></Loggers></Configuration>"));
            context.start(new org.apache.logging.log4j.core.config.xml.XmlConfiguration(context, source));
        }
    }

    static class Logback implements Framework {
        public void log(boolean debug, String name, String message, Throwable thrown) {
            var logger = org.slf4j.LoggerFactory.getLogger(name);
            if (debug) {
                logger.debug("{}", message);
            } else if (thrown == null) {
                logger.info("{}", message);
            } else {
                logger.error("{}", message, thrown);
            }
        }

        public void configure() throws Exception {
            var context = (ch.qos.logback.classic.LoggerContext) org.slf4j.LoggerFactory.getILoggerFactory();
            var configurator = new ch.qos.logback.classic.joran.JoranConfigurator();
            configurator.setContext(context);
            context.reset();
            configurator.doConfigure(stream("<configuration><root level='info'/>"
                    + "<logger name='shop.audit' level='info' additivity='false'/></configuration>"));
        }
    }

    static class Jul implements Framework {
        static final Logger AUDIT = Logger.getLogger("shop.audit");
        static final Logger ORDERS = Logger.getLogger("shop.orders");

        public void log(boolean debug, String logger, String message, Throwable thrown) {
            var record = new java.util.logging.LogRecord(debug ? Level.FINE : thrown == null ? Level.INFO : Level.SEVERE, "{0}");
            record.setParameters(new Object[] {message});
            record.setLoggerName(logger);
            record.setThrown(thrown);
            Logger.getLogger(logger).log(record);
        }

        public void configure() throws Exception {
            LogManager.getLogManager().readConfiguration(stream(".level=INFO\nshop.audit.level=INFO"));
            AUDIT.setUseParentHandlers(false);
        }
    }

    /** java.util.logging passed on to Logback, as Spring Boot sets it up. */
    static class Bridged extends Jul {
        @Override
        public void configure() throws Exception {
            new Logback().configure();
            super.configure();
            org.slf4j.bridge.SLF4JBridgeHandler.install();
        }
    }

    static InputStream stream(String text) {
        return new ByteArrayInputStream(text.getBytes());
    }

    static Throwable failure(String message) {
        return new IllegalStateException(message, new IOException("disk is full"));
    }

    public static void main(String[] arguments) throws Exception {
        var framework = (Framework) Class.forName("talker.Talker$" + arguments[0]).getDeclaredConstructor().newInstance();
        framework.configure();
        System.out.println("ready");
        var input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; System.out.println("done")) {
            String[] words = line.split(" ", 3);
            if (words[0].equals("reconfigure")) {
                framework.configure();
            }
            int count = words[0].equals("flood") ? 1500 : 1;
            boolean fails = words[0].equals("fail") || words[0].equals("flood");
            for (int i = 1; i <= count; i++) {
                String message = count == 1 ? words[2] : words[2] + " " + i;
                framework.log(words[0].equals("debug"), words[1], message, fails ? failure(message) : null);
            }
        }
    }
}
