package workloads;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.SdkTracerProviderBuilder;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import io.profgate.Profgate;
import io.profgate.otel.ProfgateTracing;
import java.util.Arrays;
import java.util.List;

/** An application that builds its SDK by hand. The arguments say what else it does. */
public final class HandBuilt {
  private HandBuilt() {}

  public static void main(String[] arguments) {
    List<String> traits = Arrays.asList(arguments);
    Resource resource =
        traits.contains("unnamed")
            ? Resource.getDefault()
            : Resource.getDefault().toBuilder().put("service.name", "shop").build();
    if (traits.contains("early")) {
      Context.current();
    }
    if (traits.contains("start")) {
      Profgate.start();
    }
    SdkTracerProviderBuilder provider = SdkTracerProvider.builder().setResource(resource);
    provider.addSpanProcessor(SimpleSpanProcessor.create(SpanExporter.composite()));
    if (traits.contains("install")) {
      provider.addSpanProcessor(ProfgateTracing.install(resource));
    }
    Tracer tracer = provider.build().get("test");
    Span first = tracer.spanBuilder("first").startSpan();
    System.out.println("resource " + ((ReadableSpan) first).toSpanData().getResource());
    first.makeCurrent().close();
    // As some library would for its own use.
    SdkTracerProvider.builder().build().get("library").spanBuilder("unseen").startSpan().end();
    System.out.println("ready");
    while (!Work.isOver()) {
      serve(tracer);
    }
  }

  private static void serve(Tracer tracer) {
    Span request = tracer.spanBuilder("request").startSpan();
    try (Scope outer = request.makeCurrent()) {
      Span child = tracer.spanBuilder("child").startSpan();
      try (Scope inner = child.makeCurrent()) {
        Work.runFor(0, 30);
      }
      child.end();
    }
    request.end();
    Work.runFor(1, 30);
  }
}
