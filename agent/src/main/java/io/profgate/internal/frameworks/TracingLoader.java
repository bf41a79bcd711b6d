package io.profgate.internal.frameworks;

import io.profgate.internal.base.Log;
import io.profgate.internal.bytecode.ClassDefiner;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.util.stream.Stream;

/**
 * Gives an application the agent's classes that build on OpenTelemetry.
 *
 * <p>{@code -javaagent} puts the jar on the class path, but Spring Boot, Quarkus and servlet
 * containers keep OpenTelemetry in a loader below that. The class path's copy of these classes
 * cannot be linked then. It would also hide a copy that the application brings, and OpenTelemetry
 * would fail on the services that the jar declares. So they are defined in the SDK's own loader,
 * which from then on finds them before it asks its parent.
 */
final class TracingLoader {
  private static final String PACKAGE = "io.profgate.otel.";
  private static final String SDK_TRACING = PACKAGE + "SdkTracing";
  private static final String PROCESSOR = "io.opentelemetry.sdk.trace.SpanProcessor";

  /** With {@link #OPTIONAL_CLASSES}, the whole package. */
  static final String[] CLASSES = {
    "CoroutineLabels",
    "LabellingStorage",
    "LabellingStorage$LabelledScope",
    "LocalRoots",
    "ObservedSpans",
    "ProfgateTracing",
    "QuarkusContexts",
    "QuarkusContexts$Label",
    "ReactorLabels",
    "RootTracker",
    "SdkResources",
    "SdkResources$FirstSpan",
    "SdkResources$Rank",
    "SdkTracing",
    "SpanLabels",
    "SpanLabels$Reader",
  };

  /** These extend types that an application may do without. */
  static final String[] OPTIONAL_CLASSES = {
    "ProfgateDeclarativeExtension",
    "ProfgateExtension",
    "ReactorLabels$LabelledFlux",
    "ReactorLabels$LabelledMono",
    "ReactorLabels$LabelledSubscriber",
  };

  private TracingLoader() {}

  /** For the SDK that a class can see, or null if it sees none. */
  static Tracing tracingFor(Class<?> neighbour) throws ReflectiveOperationException, IOException {
    ClassLoader loader = provideClasses(neighbour);
    return loader == null
        ? null
        : (Tracing) Class.forName(SDK_TRACING, true, loader).getField("INSTANCE").get(null);
  }

  /** Returns the loader that has the classes, or null if the neighbour sees no SDK. */
  static ClassLoader provideClasses(Class<?> neighbour)
      throws ReflectiveOperationException, IOException {
    Class<?> processor = find(PROCESSOR, neighbour.getClassLoader());
    if (processor == null) {
      return null;
    }
    Instrumentation instrumentation = FrameworkPatches.instrumentation();
    ClassLoader own = TracingLoader.class.getClassLoader();
    if (instrumentation == null || isLinkedWith(processor, own)) {
      loadClasses(own);
      return own;
    }
    ClassLoader loader = processor.getClassLoader();
    // The application's threads can come here at once, each in another class's initializer.
    synchronized (TracingLoader.class) {
      if (!isLinkedWith(processor, loader)) {
        defineClasses(loader, instrumentation);
      }
    }
    return loader;
  }

  /** An attach puts the jar on the class path, whose copy a later request would then be given. */
  private static void loadClasses(ClassLoader own) {
    if (own != ClassLoader.getSystemClassLoader()) {
      Stream.of(CLASSES, OPTIONAL_CLASSES)
          .flatMap(Stream::of)
          .forEach(name -> find(PACKAGE + name, own));
    }
  }

  private static boolean isLinkedWith(Class<?> processor, ClassLoader loader) {
    Class<?> tracker = find(PACKAGE + "RootTracker", loader);
    return tracker != null && processor.isAssignableFrom(tracker);
  }

  private static void defineClasses(ClassLoader loader, Instrumentation instrumentation)
      throws ReflectiveOperationException, IOException {
    ClassDefiner definer = new ClassDefiner(instrumentation);
    for (String simpleName : OPTIONAL_CLASSES) {
      try {
        definer.copy(PACKAGE + simpleName, loader);
      } catch (NoClassDefFoundError e) {
        Log.debug("the application does without " + e.getMessage());
      }
    }
    for (String simpleName : CLASSES) {
      definer.copy(PACKAGE + simpleName, loader);
    }
  }

  /** The class as that loader sees it, or null. It is not initialized. */
  static Class<?> find(String name, ClassLoader loader) {
    try {
      return loader == null ? null : loader.loadClass(name);
    } catch (ClassNotFoundException | LinkageError e) {
      return null;
    }
  }
}
