package io.dvext.configurator;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * The agent of the recipe jvm. It reads and sets loggers' levels for the client in ../src/jvm.
 *
 * <p>One daemon thread serves two FIFOs, which have no name once they are open. Each message is a line of fields with
 * tabs between them:
 *
 * <pre>
 * request: ID, the JVM's age in seconds, VERB, ARGUMENT...
 * reply:   ID, STATUS, FIELD...
 * </pre>
 *
 * <p>An agent stays for the life of its JVM, and only it knows how to undo what it has set. So later clients must be able
 * to talk to this one: add verbs, and never change one.
 */
public final class Agent extends Thread {
    private static final long PAUSE_MILLISECONDS = 1000;

    private final Levels levels;
    private final BufferedReader requests;
    private final RandomAccessFile replies;

    /** Open FIFOs tell a client that the agent runs. So they come last, and stay open only if nothing has failed. */
    private Agent(String prefix, Instrumentation instrumentation) throws IOException {
        super("configurator");
        setContextClassLoader(ClassLoader.getSystemClassLoader());
        setDaemon(true);
        levels = new Levels(instrumentation);
        RandomAccessFile requestsFifo = openAndUnlink(new File(prefix + ".requests"));
        try {
            requests = new BufferedReader(new InputStreamReader(new FileInputStream(requestsFifo.getFD()), UTF_8));
            replies = openAndUnlink(new File(prefix + ".replies"));
        } catch (IOException | SecurityException error) {
            requestsFifo.close();
            throw error;
        }
    }

    /** Called by the JVM. The paths of the jar and of the FIFOs start with {@code prefix}. */
    public static void agentmain(String prefix, Instrumentation instrumentation) throws IOException {
        try {
            // The jar is now on the class path, and an app that reads each jar's manifest would fail if it were gone.
            new File(prefix + ".jar").deleteOnExit();
            Reflection.useForModules(instrumentation);
            new Agent(prefix, instrumentation).start();
        } catch (IllegalStateException | ExceptionInInitializerError isShuttingDown) {
            return;
        } catch (SecurityException isForbidden) {
            // The JVM would log it, and three failed assertions, at each try. The client tells by the missing FIFOs.
            return;
        }
    }

    /** A FIFO that is open for both reading and writing never waits for its other end, and never ends. */
    private static RandomAccessFile openAndUnlink(File fifo) throws IOException {
        RandomAccessFile file = new RandomAccessFile(fifo, "rw");
        fifo.delete();
        return file;
    }

    /** It throws nothing, since the app's handler of uncaught exceptions might exit. */
    @Override
    public void run() {
        while (true) {
            try {
                serve();
                return;
            } catch (OutOfMemoryError error) {
                // Only this thread knows the way back from the levels that it has set, so it must outlast a full heap.
                pause();
            } catch (IOException fifosAreGone) {
                return;
            }
        }
    }

    private void serve() throws IOException {
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            replies.write(replyTo(line).getBytes(UTF_8));
        }
    }

    private static void pause() {
        try {
            sleep(PAUSE_MILLISECONDS);
        } catch (InterruptedException | OutOfMemoryError error) {
            return;
        }
    }

    private String replyTo(String line) {
        List<String> request = Arrays.asList(line.split("\t", -1));
        List<String> reply = new ArrayList<>(request.subList(0, 1));
        try {
            long age = Long.parseLong(request.get(1));
            List<String> fields = answer(request.get(2), request.subList(3, request.size()), age);
            reply.add("ok");
            reply.addAll(fields);
        } catch (Refusal refusal) {
            Collections.addAll(reply, refusal.status, refusal.getMessage());
        } catch (Throwable error) {
            Collections.addAll(reply, Refusal.ERROR, "its logging framework failed with " + error);
        }
        reply.replaceAll(field -> field.replaceAll("\\p{Cntrl}", " "));
        return String.join("\t", reply) + "\n";
    }

    private List<String> answer(String verb, List<String> arguments, long age) throws Exception {
        switch (verb) {
            case "list":
                return levels.list(age);
            case "effective":
                return levels.effective(arguments.get(0), age);
            case "override":
                return levels.override(arguments.get(0));
            case "set":
                levels.set(arguments.get(0), Level.valueOf(arguments.get(1)), age);
                return Collections.emptyList();
            case "unset":
                levels.unset(arguments.get(0));
                return Collections.emptyList();
            default:
                throw Refusal.error("it has the agent of an older release, which cannot " + verb + "; restart it");
        }
    }
}
