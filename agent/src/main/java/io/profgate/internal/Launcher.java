package io.profgate.internal;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Percent;
import io.profgate.internal.base.Setup;
import java.lang.instrument.Instrumentation;

/**
 * The JVM's two entry points. Options are percent-encoded {@code key=value,...}, or {@code stop}.
 */
public final class Launcher {
  private Launcher() {}

  /** For {@code -javaagent}. An exception from here would end the JVM. */
  public static void premain(String options, Instrumentation instrumentation) {
    launch(Setup.JAVA_AGENT, options, instrumentation);
  }

  /** For {@code profgate attach}. */
  public static void agentmain(String options, Instrumentation instrumentation) {
    launch(Setup.ATTACH, options, instrumentation);
  }

  private static void launch(String way, String options, Instrumentation instrumentation) {
    try {
      Core.INSTANCE.useInstrumentation(instrumentation);
      if ("stop".equals(options)) {
        Core.INSTANCE.stop();
        return;
      }
      // Before the options, which may be bad: a framework finds this jar's services in any case.
      Core.INSTANCE.cameInAs(way);
      Core.INSTANCE.start(Percent.pairs(options == null ? "" : options), null, null);
    } catch (IllegalArgumentException e) {
      Log.error("not started, because the agent's options are not valid: " + e.getMessage());
    } catch (Throwable e) {
      Log.failure("start", e);
    }
  }
}
