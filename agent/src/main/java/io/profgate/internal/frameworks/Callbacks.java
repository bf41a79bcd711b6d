package io.profgate.internal.frameworks;

import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.engine.MainScan;
import java.util.concurrent.atomic.AtomicBoolean;

/** What patched classes call, on the application's threads. Nothing is thrown from here. */
public final class Callbacks {
  /** For the SDK that a class can see. Null if it sees none, or that SDK cannot be hooked. */
  private static final ClassValue<Tracing> TRACING =
      new ClassValue<Tracing>() {
        @Override
        protected Tracing computeValue(Class<?> neighbour) {
          try {
            // OpenTelemetry's agent takes the contexts over, and only its extension sees them.
            return Setup.hasTracingAgent() ? null : TracingLoader.tracingFor(neighbour);
          } catch (Throwable e) {
            reportFailure(e);
            return null;
          }
        }
      };

  private static final AtomicBoolean LIBRARY_HAS_STARTED = new AtomicBoolean();

  /** Null until Quarkus has made a span current. */
  private static volatile Tracing quarkus;

  /** Null unless Spring Boot traces a reactive server that may run coroutines. */
  static volatile Tracing.Resumptions coroutines;

  private interface Hook {
    void apply(Tracing tracing) throws ReflectiveOperationException;
  }

  private Callbacks() {}

  /** Before the application can name one of the agent's classes that need OpenTelemetry. */
  public static void sdkLoaded(Class<?> sdkClass) {
    try {
      TracingLoader.provideClasses(sdkClass);
    } catch (Throwable e) {
      reportFailure(e);
    }
  }

  /** While OpenTelemetry still takes wrappers for its context storage. */
  public static void contextLoaded(Class<?> contextClass) {
    hook(contextClass, Tracing::hookContexts);
  }

  /** At each use of a context, where the agent came after the first. */
  public static Object storageAsked(Object storage, Class<?> contextClass) {
    Tracing tracing = TRACING.get(contextClass);
    return tracing == null ? storage : tracing.wrapLate(storage);
  }

  public static void providerBuilding(Object builder) {
    hook(builder.getClass(), tracing -> tracing.hookProvider(builder));
  }

  /** For {@code Profgate.start()}, in place of the patches that a library cannot make. */
  public static void libraryStarting() {
    if (LIBRARY_HAS_STARTED.getAndSet(true) || areCalledByPatches()) {
      return;
    }
    // OpenTelemetry's first use fixes the log manager, which the program may mean to choose.
    if (TRACING.get(Callbacks.class) != null
        && !new MainScan().mentions("java.util.logging.manager")) {
      contextLoaded(Callbacks.class);
    }
  }

  /** Whether any copy of the jar has come with {@code -javaagent} or {@code attach}. */
  public static boolean areCalledByPatches() {
    return Boolean.TRUE.equals(Core.INSTANCE.patchesFrameworks());
  }

  public static Object quarkusAttached(Object scope, Object storage) {
    Tracing tracing = TRACING.get(storage.getClass());
    if (quarkus != tracing) {
      quarkus = tracing;
    }
    return tracing == null ? scope : tracing.followQuarkusScope(scope, storage);
  }

  public static void vertxDispatched() {
    Tracing tracing = quarkus;
    if (tracing != null) {
      tracing.followVertxContext();
    }
  }

  public static void coroutineResumed(Object continuation) {
    Tracing.Resumptions resumptions = coroutines;
    if (resumptions != null) {
      resumptions.begin(continuation);
    }
  }

  public static void coroutineLeft() {
    Tracing.Resumptions resumptions = coroutines;
    if (resumptions != null) {
      resumptions.end();
    }
  }

  public static void springLoaded() {
    Core.INSTANCE.applicationStarting(null);
  }

  public static void springStarting(Object context) {
    try {
      Core.INSTANCE.applicationStarting(SpringBoot.nameOf(context));
    } catch (Throwable e) {
      Log.failure("read spring.application.name", e);
    }
  }

  public static void springStarted(Object context) {
    try {
      Core.INSTANCE.applicationStarted();
      SpringBoot.followRequests(context, TRACING.get(context.getClass()));
    } catch (Throwable e) {
      SpringBoot.reportFailure(e);
    }
  }

  private static void hook(Class<?> neighbour, Hook hook) {
    try {
      Tracing tracing = TRACING.get(neighbour);
      if (tracing != null) {
        hook.apply(tracing);
      }
    } catch (Throwable e) {
      reportFailure(e);
    }
  }

  static void reportFailure(Throwable cause) {
    Core.INSTANCE.report(
        Setup.Part.SPANS.name(),
        "samples will carry no span IDs, because the agent cannot hook this application's tracer ("
            + Log.describe(cause)
            + "); use a newer agent, or run it as an extension of OpenTelemetry's");
  }
}
