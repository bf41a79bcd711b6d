package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.File;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import javax.management.JMException;
import javax.management.ObjectName;
import jdk.jfr.FlightRecorder;

/**
 * Initializes the JDK's recorder with a folder and a stack depth, for which it has no public API.
 */
final class JdkOptions {
  private static final int MAX_STACK_DEPTH = 2048;
  private static final String INTERNAL = "jdk.jfr.internal";
  private static File repositoryBase = new File(System.getProperty("java.io.tmpdir"));
  private static boolean done;

  private JdkOptions() {}

  /** Where the recorder puts recordings that are on disk, as far as the agent can tell. */
  static File repositoryBase() {
    return repositoryBase;
  }

  /**
   * Whether compiled code knows its methods between safepoints. It is a flag of the JVM's start.
   */
  static boolean namesInlinedMethods() {
    try {
      return ManagementFactory.getRuntimeMXBean()
          .getInputArguments()
          .contains("-XX:+DebugNonSafepoints");
    } catch (LinkageError noManagementModule) {
      return false;
    }
  }

  static void initializeRecorder(Settings settings, Instrumentation instrumentation)
      throws IOException {
    if (done) {
      return;
    }
    // The recorder does not start unless it can make a folder. The application's own recordings
    // will go there too, so it is not the agent's private one.
    Path folder = TempFolder.get(settings, TempFolder.MIN_ROOM_BYTES).getParent();
    apply(settings, folder, instrumentation);
    FlightRecorder.getFlightRecorder();
    done = true;
  }

  /** Works only before the recorder's first use. Options that the user gave the JVM stand. */
  private static void apply(Settings settings, Path folder, Instrumentation instrumentation) {
    int depth = Math.min(settings.get(Setting.STACK_DEPTH), MAX_STACK_DEPTH);
    String obstacle = "it is already set up";
    try {
      if (!FlightRecorder.isInitialized()
          && ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
              .noneMatch(
                  argument ->
                      argument.matches("-XX:(FlightRecorderOptions|StartFlightRecording).*"))) {
        configure(folder, depth, instrumentation);
        repositoryBase = folder.toFile();
        return;
      }
    } catch (ReflectiveOperationException | JMException | RuntimeException | LinkageError e) {
      obstacle = e.toString();
    }
    if (settings.isSet(Setting.STACK_DEPTH)) {
      Log.warn(
          "the JDK's recorder keeps its own stack depth ("
              + obstacle
              + "); set it with -XX:FlightRecorderOptions=stackdepth=...");
    }
  }

  private static void configure(Path folder, int depth, Instrumentation instrumentation)
      throws ReflectiveOperationException, JMException {
    boolean hasModules = !System.getProperty("java.specification.version").startsWith("1.");
    if (hasModules && instrumentation == null) {
      // The MBean server starts java.util.logging, so it serves only when the application started
      // us.
      ManagementFactory.getPlatformMBeanServer()
          .invoke(
              new ObjectName("com.sun.management:type=DiagnosticCommand"),
              "jfrConfigure",
              new Object[] {
                new String[] {"repositorypath=\"" + folder + "\"", "stackdepth=" + depth}
              },
              new String[] {String[].class.getName()});
      return;
    }
    if (hasModules) {
      exportInternals(instrumentation);
    }
    Class.forName(INTERNAL + ".Options")
        .getMethod("setStackDepth", Integer.class)
        .invoke(null, depth);
    Class<?> repository = Class.forName(INTERNAL + ".Repository");
    for (Method method : repository.getMethods()) {
      if (method.getName().equals("setBasePath")) {
        // Up to JDK 23 it takes a wrapper around the path.
        Class<?> type = method.getParameterTypes()[0];
        method.invoke(
            repository.getMethod("getRepository").invoke(null),
            type == Path.class ? folder : type.getConstructor(Path.class).newInstance(folder));
        return;
      }
    }
    throw new NoSuchMethodException("Repository.setBasePath");
  }

  private static void exportInternals(Instrumentation instrumentation)
      throws ReflectiveOperationException {
    Method moduleOf = Class.class.getMethod("getModule");
    Map<String, Set<Object>> exports =
        Collections.singletonMap(
            INTERNAL, Collections.singleton(moduleOf.invoke(JdkOptions.class)));
    Instrumentation.class
        .getMethod(
            "redefineModule",
            moduleOf.getReturnType(),
            Set.class,
            Map.class,
            Map.class,
            Set.class,
            Map.class)
        .invoke(
            instrumentation,
            moduleOf.invoke(FlightRecorder.class),
            Collections.emptySet(),
            exports,
            Collections.emptyMap(),
            Collections.emptySet(),
            Collections.emptyMap());
  }
}
