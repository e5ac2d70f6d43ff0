import java.io.File;
import java.util.logging.Logger;

/**
 * Prints a line over and over, of what two loggers let through in each of the APIs that its arguments name.
 *
 * <p>It does not touch its logging while the file `hold` exists, and ends when the file `stop` does.
 */
public class App {
    public static void main(String[] apis) throws Exception {
        System.out.println("started");
        while (new File("hold").exists()) {
            Thread.sleep(20);
        }
        // This has no effect if anything has started java.util.logging by now.
        System.setProperty("java.util.logging.config.file", "logging.properties");
        while (!new File("stop").exists()) {
            for (String api : apis) {
                log(api, "audit");
                log(api, "shop.Cart");
            }
            System.out.println();
            Thread.sleep(100);
        }
    }

    private static void log(String api, String name) {
        switch (api) {
            case "slf4j":
                org.slf4j.LoggerFactory.getLogger(name).debug("debug");
                org.slf4j.LoggerFactory.getLogger(name).info("info");
                break;
            case "log4j":
                org.apache.logging.log4j.LogManager.getLogger(name).debug("debug");
                org.apache.logging.log4j.LogManager.getLogger(name).info("info");
                break;
            default:
                // Nothing here holds the loggers.
                System.gc();
                Logger.getLogger(name).fine("debug");
                Logger.getLogger(name).info("info");
        }
    }
}
