package org.springframework.boot.loader;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** Stands in for Spring Boot's launcher. The app and its libraries get a class loader that the agent's cannot see. */
public class JarLauncher {
    public static void main(String[] arguments) throws Exception {
        List<URL> urls = new ArrayList<>();
        for (String path : System.getProperty("loader.path").split(":")) {
            urls.add(new File(path).toURI().toURL());
        }
        ClassLoader loader = new URLClassLoader(urls.toArray(new URL[0]), ClassLoader.getSystemClassLoader().getParent());
        Thread.currentThread().setContextClassLoader(loader);
        Class<?> app = loader.loadClass("org.springframework.boot.SpringApplication");
        app.getMethod("main", String[].class).invoke(null, (Object) arguments);
    }
}
