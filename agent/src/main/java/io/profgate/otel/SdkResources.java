package io.profgate.otel;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.resources.ResourceBuilder;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SdkTracerProviderBuilder;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import java.lang.reflect.Field;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Gives chunks the resource of the spans that they must meet.
 *
 * <p>Libraries build SDKs of their own, which mostly have no name and make no span. So an SDK that
 * makes spans wins over one that is only built, and one with a name over one with none.
 */
final class SdkResources {
  private static final AttributeKey<String> NAME = AttributeKey.stringKey("service.name");
  private static final AttributeKey<String> INSTANCE =
      AttributeKey.stringKey("service.instance.id");

  /** What is known of the SDK whose resource the chunks carry, from the least to the most. */
  private enum Rank {
    BUILT,
    BUILT_WITH_NAME,
    TRACES,
    TRACES_WITH_NAME
  }

  /** Null until an SDK has given its resource. */
  private static Rank best;

  /** Takes the resource from its provider's first span. */
  private static final class FirstSpan implements SpanProcessor {
    private final Rank rank;
    private volatile boolean seen;

    FirstSpan(Rank rank) {
      this.rank = rank;
    }

    @Override
    public void onStart(Context parentContext, ReadWriteSpan span) {
      if (seen) {
        return;
      }
      seen = true;
      try {
        offer(span.toSpanData().getResource(), rank);
      } catch (RuntimeException | LinkageError e) {
        Log.failure("read the SDK's resource", e);
      }
    }

    @Override
    public boolean isStartRequired() {
      return true;
    }

    @Override
    public void onEnd(ReadableSpan span) {}

    @Override
    public boolean isEndRequired() {
      return false;
    }
  }

  private SdkResources() {}

  /** For a resource that the application or its autoconfiguration has handed over. */
  static synchronized void use(Resource resource) {
    best = Rank.BUILT;
    Core.INSTANCE.useResource(attributesOf(resource));
  }

  /** For an SDK that shows itself only by a span. */
  static void adopt(Resource resource) {
    offer(resource, hasName(resource) ? Rank.TRACES_WITH_NAME : Rank.TRACES);
  }

  /**
   * Gives a provider the agent's instance ID and name where it has none, since the gateway could
   * not tell the JVMs of a service apart otherwise. Returns a processor to add to that provider.
   */
  static SpanProcessor complete(SdkTracerProviderBuilder provider) {
    Resource own;
    try {
      Field field = SdkTracerProviderBuilder.class.getDeclaredField("resource");
      field.setAccessible(true);
      own = (Resource) field.get(provider);
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.debug("the SDK's resource stays as it is, and comes with its first span: " + e);
      return new FirstSpan(Rank.TRACES);
    }
    Resource whole = withIdentity(own);
    provider.setResource(whole);
    offerBuilt(whole, hasName(own));
    return new FirstSpan(hasName(own) ? Rank.TRACES_WITH_NAME : Rank.TRACES);
  }

  private static Resource withIdentity(Resource own) {
    Map<String, String> agents = agentsResource();
    ResourceBuilder whole = own.toBuilder();
    if (own.getAttribute(INSTANCE) == null && agents.containsKey(INSTANCE.getKey())) {
      whole.put(INSTANCE, agents.get(INSTANCE.getKey()));
    }
    if (!hasName(own) && agents.containsKey(NAME.getKey())) {
      whole.put(NAME, agents.get(NAME.getKey()));
    }
    return whole.build();
  }

  private static synchronized void offerBuilt(Resource resource, boolean hasOwnName) {
    // One with no name matters only as the completion of a resource that was handed over.
    if (hasOwnName || best != null) {
      offer(resource, hasOwnName ? Rank.BUILT_WITH_NAME : Rank.BUILT);
    }
  }

  private static synchronized void offer(Resource resource, Rank rank) {
    if (best != null && rank.compareTo(best) < 0) {
      return;
    }
    best = rank;
    // Unlike an autoconfigured SDK, this one need not have read OTEL_RESOURCE_ATTRIBUTES.
    Map<String, String> attributes = new HashMap<>();
    if (!ProfgateTracing.isInsideTracingAgent()) {
      attributes.putAll(agentsResource());
      attributes.remove(NAME.getKey());
      attributes.remove(INSTANCE.getKey());
    }
    attributes.putAll(attributesOf(resource));
    Core.INSTANCE.useResource(attributes);
  }

  private static Map<String, String> agentsResource() {
    Map<String, String> resource = Core.INSTANCE.ownResource();
    return resource == null ? Collections.emptyMap() : resource;
  }

  private static boolean hasName(Resource resource) {
    String name = resource.getAttribute(NAME);
    return name != null && !name.startsWith("unknown_service");
  }

  private static Map<String, String> attributesOf(Resource resource) {
    Map<String, String> attributes = new HashMap<>();
    resource.getAttributes().forEach((key, value) -> attributes.put(key.getKey(), textOf(value)));
    return attributes;
  }

  private static String textOf(Object value) {
    return value instanceof List
        ? ((List<?>) value).stream().map(String::valueOf).collect(Collectors.joining(","))
        : String.valueOf(value);
  }
}
