package io.profgate.internal.frameworks;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.bytecode.ClassPatch;
import io.profgate.internal.frameworks.CallbackInserter.Site;
import java.lang.instrument.Instrumentation;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Has OpenTelemetry's SDK, Spring Boot, Quarkus and Kotlin's coroutines call {@link Callbacks}, in
 * whichever class loader they are. Only these few classes change, each by a call or two.
 */
public final class FrameworkPatches {
  public static final String QUARKUS_STORAGE =
      "io.quarkus.opentelemetry.runtime.QuarkusContextStorage";

  private static final String INITIALIZER = "<clinit>";
  private static final String LAZY_STORAGE = "io.opentelemetry.context.LazyStorage";
  private static final String VERTX_CONTEXT = "io.vertx.core.impl.ContextInternal";
  private static final String SDK = "io.opentelemetry.sdk.";

  private static volatile Instrumentation instrumentation;

  private FrameworkPatches() {}

  public static boolean areInstalled() {
    return instrumentation != null;
  }

  /** Null in a copy of the jar that is only a library. */
  static Instrumentation instrumentation() {
    return instrumentation;
  }

  /** A second call does nothing. */
  public static synchronized void install(Instrumentation given) {
    if (areInstalled()) {
      return;
    }
    instrumentation = given;
    patchOpenTelemetry();
    patchQuarkus();
    patchSpringBoot();
    patchCoroutines();
    catchUp();
  }

  /** After an attach, the moments for which the patches wait may have passed. */
  private static void catchUp() {
    List<Class<?>> applications = new ArrayList<>();
    for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
      if (loaded.getName().equals(LAZY_STORAGE)) {
        patchStorageInUse(loaded);
      } else if (loaded.getName().equals(SpringBoot.APPLICATION)) {
        applications.add(loaded);
      }
    }
    applications.forEach(FrameworkPatches::joinSpringBoot);
  }

  private static void patchStorageInUse(Class<?> lazyStorage) {
    if (!seesAgentOrSaysSo(lazyStorage.getClassLoader())) {
      return;
    }
    Callbacks.sdkLoaded(lazyStorage);
    if (Setup.hasTracingAgent()) {
      return;
    }
    // Weak, since the patch stays registered and the loader may be a web application's.
    Reference<ClassLoader> own = new WeakReference<>(lazyStorage.getClassLoader());
    patchTracer(
        LAZY_STORAGE,
        loader -> loader != null && loader == own.get(),
        Site.replacingResultWithClass("get", "storageAsked"));
    // This uses the storage, which tells the gateway that it is hooked before a request does.
    Callbacks.contextLoaded(lazyStorage);
  }

  private static void joinSpringBoot(Class<?> application) {
    try {
      for (Object context : SpringBoot.runningContexts(application)) {
        Callbacks.springStarting(context);
        Callbacks.springStarted(context);
      }
    } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
      Log.failure("read spring.application.name", e);
    }
  }

  private static void patchOpenTelemetry() {
    Site loaded = Site.beforeWithClass(INITIALIZER, "sdkLoaded");
    patchTracer(SDK + "resources.Resource", FrameworkPatches::seesAgent, loaded);
    patchTracer(
        SDK + "autoconfigure.AutoConfiguredOpenTelemetrySdkBuilder",
        FrameworkPatches::seesAgent,
        loaded);
    patchTracer(
        "io.opentelemetry.context.ContextStorageWrappers",
        FrameworkPatches::seesAgent,
        Site.afterWithClass(INITIALIZER, "contextLoaded"));
    patchTracer(
        SDK + "trace.SdkTracerProviderBuilder",
        FrameworkPatches::seesAgentOrSaysSo,
        Site.beforeWithThis("build", "providerBuilding"));
  }

  /** Quarkus keeps the current span in a Vert.x context, and passes OpenTelemetry's hooks by. */
  private static void patchQuarkus() {
    patchTracer(
        QUARKUS_STORAGE,
        loader -> seesAgent(loader) && hasVertxOrSaysSo(loader),
        Site.replacingResult("attach", "quarkusAttached"));
    patchTracer(
        VERTX_CONTEXT,
        loader -> seesAgent(loader) && hasFileOf(QUARKUS_STORAGE, loader),
        Site.after("beginDispatch", "vertxDispatched"),
        Site.after("endDispatch", "vertxDispatched"));
  }

  /** With only one of the two patches, an event loop would keep the span of an earlier request. */
  private static boolean hasVertxOrSaysSo(ClassLoader loader) {
    boolean has = hasFileOf(VERTX_CONTEXT, loader);
    if (!has) {
      Callbacks.reportFailure(new ClassNotFoundException(VERTX_CONTEXT));
    }
    return has;
  }

  /** A class that is loaded from inside a patch would get no patch itself. */
  private static boolean hasFileOf(String className, ClassLoader loader) {
    return loader.getResource(className.replace('.', '/') + ".class") != null;
  }

  private static void patchCoroutines() {
    patch(
        "kotlin.coroutines.jvm.internal.BaseContinuationImpl",
        loader -> seesAgent(loader) && hasFileOf(SpringBoot.APPLICATION, loader),
        SpringBoot::reportFailure,
        Site.beforeWithThis("resumeWith", "coroutineResumed"),
        Site.atAnyExit("resumeWith", "coroutineLeft"));
  }

  private static void patchSpringBoot() {
    patch(
        SpringBoot.APPLICATION,
        FrameworkPatches::seesAgent,
        failure -> Log.failure("read spring.application.name", failure),
        Site.after(INITIALIZER, "springLoaded"),
        Site.beforeWithArgument("applyInitializers", "springStarting"),
        Site.beforeWithArgument("afterRefresh", "springStarted"));
  }

  private static void patchTracer(String className, Predicate<ClassLoader> loaders, Site... sites) {
    patch(className, loaders, Callbacks::reportFailure, sites);
  }

  private static void patch(
      String className,
      Predicate<ClassLoader> loaders,
      Consumer<Throwable> onFailure,
      Site... sites) {
    new ClassPatch(className, next -> new CallbackInserter(next, sites), onFailure)
        .onlyIn(loaders)
        .install(instrumentation);
  }

  /** A patched class in a loader that hides the class path, as OSGi's do, would fail to link. */
  private static boolean seesAgent(ClassLoader loader) {
    return TracingLoader.find(Callbacks.class.getName(), loader) != null;
  }

  private static boolean seesAgentOrSaysSo(ClassLoader loader) {
    boolean sees = seesAgent(loader);
    if (!sees && !Setup.hasTracingAgent()) {
      Setup.unhooked(
          Setup.Part.SPANS,
          "samples will carry no span IDs, because OpenTelemetry's SDK is in a class loader that"
              + " cannot see the agent; let that loader take io.profgate from the class path");
    }
    return sees;
  }
}
