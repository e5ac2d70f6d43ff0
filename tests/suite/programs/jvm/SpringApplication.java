package org.springframework.boot;

import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.joran.JoranConfigurator;
import ch.qos.logback.classic.jul.LevelChangePropagator;
import java.io.File;
import org.slf4j.LoggerFactory;
import org.slf4j.bridge.SLF4JBridgeHandler;

/** Stands in for Spring Boot, which Debian lacks. Like that, it starts Logback, and resets it a while later. */
public class SpringApplication {
    public static void main(String[] arguments) throws Exception {
        new SpringApplicationRunListeners();
        prepareEnvironment((LoggerContext) LoggerFactory.getILoggerFactory());
        Class.forName("App").getMethod("main", String[].class).invoke(null, (Object) arguments);
    }

    private static void prepareEnvironment(LoggerContext context) throws Exception {
        System.out.println("started");
        while (new File("hold").exists()) {
            Thread.sleep(20);
        }
        context.reset();
        SLF4JBridgeHandler.removeHandlersForRootLogger();
        SLF4JBridgeHandler.install();
        LevelChangePropagator propagator = new LevelChangePropagator();
        propagator.setContext(context);
        context.addListener(propagator);
        JoranConfigurator configurator = new JoranConfigurator();
        configurator.setContext(context);
        configurator.doConfigure("logback.xml");
    }
}

class SpringApplicationRunListeners {
}
