package io.profgate.internal.session;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Percent;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/** Works out the attributes that say which JVM a chunk came from. */
final class Resources {
  private static final int MAX_VALUE_LENGTH = 512;
  private static final List<String> PRIVATE =
      Arrays.asList("process.command_args", "process.command_line");
  static final String SERVICE_NAME = "service.name";
  private static final String INSTANCE_ID = randomUuid();

  private Resources() {}

  static Map<String, String> of(Settings settings, Hooks hooks) {
    Map<String, String> sdk = hooks.sdkResource;
    Map<String, String> resource = new TreeMap<>(settings.get(Setting.LABELS));
    if (sdk != null) {
      // The SDK's values win: chunks meet their spans by them.
      resource.putAll(sdk);
      if (settings.isSet(Setting.SERVICE_NAME)
          && !settings.get(Setting.SERVICE_NAME).equals(sdk.get(SERVICE_NAME))) {
        Log.warnOnce(
            SERVICE_NAME,
            "chunks carry the OpenTelemetry SDK's service name, "
                + sdk.get(SERVICE_NAME)
                + ", so that they meet its spans; name the service there, as with"
                + " OTEL_SERVICE_NAME, instead of with "
                + Setting.SERVICE_NAME);
      }
    } else {
      addOwn(settings, hooks, resource);
    }
    resource.putIfAbsent(SERVICE_NAME, "unknown_service:java");
    resource.keySet().removeAll(PRIVATE);
    resource.replaceAll(
        (key, value) ->
            value.length() > MAX_VALUE_LENGTH ? value.substring(0, MAX_VALUE_LENGTH) : value);
    return Collections.unmodifiableMap(resource);
  }

  /** Without the SDK's attributes, and with no name unless one was given. */
  static Map<String, String> own(Settings settings, Hooks hooks) {
    Map<String, String> resource = new TreeMap<>(settings.get(Setting.LABELS));
    addOwn(settings, hooks, resource);
    return resource;
  }

  static boolean isIdentity(String key) {
    return key.equals(SERVICE_NAME) || key.equals("service.instance.id");
  }

  private static void addOwn(Settings settings, Hooks hooks, Map<String, String> resource) {
    try {
      Percent.pairs(settings.otel("otel.resource.attributes")).forEach(resource::putIfAbsent);
    } catch (IllegalArgumentException e) {
      Log.warnOnce("resource attributes", "ignoring OTEL_RESOURCE_ATTRIBUTES: " + e.getMessage());
    }
    String name =
        settings.isSet(Setting.SERVICE_NAME)
            ? settings.get(Setting.SERVICE_NAME)
            : settings.otel("otel.service.name");
    if (!name.isEmpty()) {
      resource.put(SERVICE_NAME, name);
    }
    if (hooks.applicationName != null) {
      resource.putIfAbsent(SERVICE_NAME, hooks.applicationName);
    }
    resource.putIfAbsent("service.instance.id", INSTANCE_ID);
    resource.putIfAbsent(
        "process.runtime.name", System.getProperty("java.runtime.name", "unknown"));
    resource.putIfAbsent(
        "process.runtime.version", System.getProperty("java.runtime.version", "unknown"));
  }

  /** Not UUID.randomUUID(), which would start the security providers before the application can. */
  private static String randomUuid() {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    return new UUID(
            random.nextLong() & ~0xf000L | 0x4000L, random.nextLong() >>> 2 | Long.MIN_VALUE)
        .toString();
  }
}
