package io.profgate.internal.frameworks;

import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** Reads a Spring Boot application's context, by reflection: the agent may not see its types. */
final class SpringBoot {
  static final String APPLICATION = "org.springframework.boot.SpringApplication";

  private SpringBoot() {}

  /** Null for an application with no name. */
  static String nameOf(Object context) throws ReflectiveOperationException {
    Object environment = context.getClass().getMethod("getEnvironment").invoke(context);
    String name =
        (String)
            environment
                .getClass()
                .getMethod("getProperty", String.class)
                .invoke(environment, "spring.application.name");
    return name == null || name.isEmpty() ? null : name;
  }

  /** The contexts that Boot has started, which it keeps to close them at the JVM's exit. */
  static List<Object> runningContexts(Class<?> application) throws ReflectiveOperationException {
    Object hook = read(application.getDeclaredField("shutdownHook"), null);
    synchronized (hook.getClass()) {
      return new ArrayList<>(
          (Collection<?>) read(hook.getClass().getDeclaredField("contexts"), hook));
    }
  }

  private static Object read(Field field, Object owner) throws IllegalAccessException {
    field.setAccessible(true);
    return field.get(owner);
  }

  /**
   * Boot makes a servlet request's span current by itself, but by default not a reactive one's.
   *
   * @param tracing null if the application has no SDK that the agent can hook
   */
  static void followRequests(Object context, Tracing tracing) throws ReflectiveOperationException {
    ClassLoader loader = context.getClass().getClassLoader();
    if (!has(loader, "io.micrometer.tracing.otel.bridge.OtelSpan")) {
      reportBrave(loader);
      return;
    }
    if (tracing == null || !context.getClass().getName().contains("Reactive")) {
      return;
    }
    boolean propagates = reactorPropagates(loader);
    if (!propagates) {
      tracing.followReactor();
    }
    if (!has(loader, "kotlinx.coroutines.reactor.ReactorContext")) {
      return;
    }
    if (Callbacks.areCalledByPatches()) {
      Callbacks.coroutines = tracing.followCoroutines();
    } else if (!propagates || !has(loader, "org.springframework.core.PropagationContextElement")) {
      Core.INSTANCE.report(
          Setup.Part.REACTIVE_CODE.name(),
          "samples of coroutines will lack span IDs after a suspension, because a library cannot"
              + " follow them; start the JVM with -javaagent:profgate-agent.jar");
    }
  }

  private static void reportBrave(ClassLoader loader) {
    if (has(loader, "io.micrometer.tracing.brave.bridge.BraveTracer") && !Setup.hasTracingAgent()) {
      Core.INSTANCE.report(
          Setup.Part.SPANS.name(),
          "samples will carry no span IDs, because Spring Boot traces with Brave; depend on"
              + " micrometer-tracing-bridge-otel in place of micrometer-tracing-bridge-brave");
    }
  }

  /** Asks Reactor, since an application can turn this on in code as well as by a property. */
  private static boolean reactorPropagates(ClassLoader loader) throws ReflectiveOperationException {
    Class<?> hooks = Class.forName("reactor.core.publisher.Hooks", true, loader);
    try {
      return (Boolean) hooks.getMethod("isAutomaticContextPropagationEnabled").invoke(null);
    } catch (NoSuchMethodException olderReactor) {
      return false;
    }
  }

  private static boolean has(ClassLoader loader, String className) {
    return TracingLoader.find(className, loader) != null;
  }

  static void reportFailure(Throwable cause) {
    Core.INSTANCE.report(
        Setup.Part.REACTIVE_CODE.name(),
        "samples of reactive code may lack span IDs, because the agent cannot hook it ("
            + Log.describe(cause)
            + "); set spring.reactor.context-propagation=auto, or use a newer agent");
  }
}
