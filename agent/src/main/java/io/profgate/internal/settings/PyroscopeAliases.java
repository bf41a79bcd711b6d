package io.profgate.internal.settings;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;

/** Translates pyroscope-java's settings. */
final class PyroscopeAliases {
  private static final String PREFIX = "pyroscope.";

  private final Map<String, Given> given;
  private final List<String> problems;
  private final Map<Setting<?>, Given> out = new HashMap<>();

  private PyroscopeAliases(Map<String, Given> given, List<String> problems) {
    this.given = given;
    this.problems = problems;
  }

  static Map<Setting<?>, Given> translate(Map<String, Given> given, List<String> problems) {
    PyroscopeAliases aliases = new PyroscopeAliases(given, problems);
    aliases.general();
    aliases.events();
    aliases.upload();
    return aliases.out;
  }

  private void general() {
    copy("agent.enabled", Setting.ENABLED);
    copy("configuration.file", Setting.CONFIG_FILE);
    copy("log.level", Setting.LOG_LEVEL);
    copy("tmp.dir", Setting.TEMP_DIR);
    copy("jfr.profiler.settings", Setting.JFR_SETTINGS);
    copy("ap.log.level", Setting.PROFILER_LOG_LEVEL);
    copy("ap.extra.arguments", Setting.PROFILER_ARGS);
    copy("java.stack.depth.max", Setting.STACK_DEPTH);
    copy("gc.before.dump", Setting.GC_BEFORE_CUT);
    convert(
        "profiler.type", Setting.ENGINE, type -> type.equalsIgnoreCase("async") ? "auto" : type);
    convert("labels", Setting.LABELS, labels -> labels.replace("%", "%25"));

    // The name may carry labels: shop{region=eu}.
    Given name = get("application.name");
    if (name != null) {
      String[] parts = name.text.split("[{}]");
      out.put(Setting.SERVICE_NAME, name.as(parts.length == 0 ? "" : parts[0].trim()));
      if (parts.length > 1) {
        out.merge(
            Setting.LABELS,
            name.as(parts[1].replace("%", "%25")),
            (own, inName) -> own.as(inName.text + "," + own.text));
      }
    }
  }

  private void events() {
    convert("profiling.interval", Setting.CPU_INTERVAL, PyroscopeAliases::withUnit);
    convert("profiling.interval", Setting.WALL_INTERVAL, PyroscopeAliases::withUnit);
    copy("profiler.alloc", Setting.ALLOC_INTERVAL);
    convert("profiler.lock", Setting.LOCK_THRESHOLD, PyroscopeAliases::withUnit);
    convert("sampling.duration", Setting.DUTY_DURATION, PyroscopeAliases::withUnit);
    copy("sampling.rate", Setting.DUTY_RATIO);
    convert("sampling.event.order", Setting.DUTY_ORDER, PyroscopeAliases::timersAsCpu);

    Given event = get("profiler.event");
    if (event != null && event.text.matches("(?i)[ic]timer")) {
      out.put(Setting.CPU_TIMER, event);
    }
    Given alloc = get("profiler.alloc");
    Given lock = get("profiler.lock");
    Given live = get("alloc.live");
    // Whoever still sends to Pyroscope gets the events that pyroscope-java sent, and no more.
    Given cause =
        Stream.of(event, alloc, lock, address()).filter(Objects::nonNull).findFirst().orElse(null);
    if (cause != null) {
      boolean withLive = alloc != null && live != null && live.text.equalsIgnoreCase("true");
      out.put(
          Setting.EVENTS,
          cause.as(
              (event == null ? "cpu" : timersAsCpu(event.text))
                  + (alloc == null ? "" : ",alloc")
                  + (lock == null ? "" : ",lock")
                  + (withLive ? ",live" : "")));
    }
  }

  private void upload() {
    Given address = address();
    if (address != null) {
      out.put(Setting.ENDPOINT, address);
      out.put(Setting.PROTOCOL, address.as("pyroscope"));
    }
    copy("tenant.id", Setting.TENANT);
    copy("http.headers", Setting.HEADERS);
    copy("auth.token", Setting.AUTH_TOKEN);
    copy("basic.auth.user", Setting.AUTH_USER);
    copy("basic.auth.password", Setting.AUTH_PASSWORD);
    convert("upload.interval", Setting.UPLOAD_INTERVAL, PyroscopeAliases::withUnit);
    convert("profile.export.timeout", Setting.UPLOAD_TIMEOUT, PyroscopeAliases::withUnit);
    convert("push.queue.capacity", Setting.UPLOAD_QUEUE_SIZE, chunks -> chunks + "m");
    convert(
        "ingest.max.tries",
        Setting.UPLOAD_MAX_ATTEMPTS,
        tries -> tries.startsWith("-") ? "0" : tries);
    convert(
        "export.compression.level.jfr", Setting.UPLOAD_COMPRESSION, PyroscopeAliases::compression);

    Given format = get("format");
    if (format != null && !format.text.equalsIgnoreCase("jfr")) {
      problems.add(format + " has no effect: the agent sends JFR, and the gateway exports OTLP");
    }
    Given labelCompression = get("export.compression.level.labels");
    if (labelCompression != null) {
      problems.add(labelCompression + " has no effect: labels travel inside the chunk");
    }
  }

  /** Pyroscope's address, unless a gateway's is given too. */
  private Given address() {
    if (given.containsKey("profgate.endpoint")) {
      return null;
    }
    Given adhoc = get("adhoc.server.address");
    return adhoc != null ? adhoc : get("server.address");
  }

  private Given get(String key) {
    return given.get(PREFIX + key);
  }

  private void copy(String key, Setting<?> setting) {
    convert(key, setting, text -> text);
  }

  private void convert(String key, Setting<?> setting, Function<String, String> conversion) {
    Given value = get(key);
    if (value != null) {
      out.put(setting, value.as(conversion.apply(value.text)));
    }
  }

  private static String withUnit(String duration) {
    return duration.matches("\\d+") ? duration + "ns" : duration;
  }

  private static String timersAsCpu(String events) {
    return events.replaceAll("(?i)[ic]timer", "cpu");
  }

  private static String compression(String level) {
    switch (level.toUpperCase(Locale.ROOT)) {
      case "NO_COMPRESSION":
        return "0";
      case "BEST_SPEED":
        return "1";
      case "DEFAULT_COMPRESSION":
      case "-1":
        return "6";
      case "BEST_COMPRESSION":
        return "9";
      default:
        return level;
    }
  }
}
