package io.profgate.internal.settings;

import io.profgate.internal.base.Percent;
import java.net.URI;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** The table of settings. Durations are nanoseconds and sizes bytes. No default means null. */
public final class Setting<T> {
  private static final Map<String, Setting<?>> ALL = new LinkedHashMap<>();

  public static final Setting<Boolean> ENABLED = add("enabled", "true", Parsers::flag);
  public static final Setting<String> SERVICE_NAME = add("service.name", null, text -> text);
  public static final Setting<Map<String, String>> LABELS = add("labels", "", Percent::pairs);
  public static final Setting<Path> CONFIG_FILE = add("config.file", null, Paths::get);
  public static final Setting<String> LOG_LEVEL =
      add("log.level", "info", Parsers.choice("debug", "info", "warn", "error", "off"));
  public static final Setting<Path> TEMP_DIR = add("temp.dir", null, Paths::get);
  public static final Setting<Long> STARTUP_GRACE =
      add("startup.grace", null, Parsers.duration("0", "1h"));
  public static final Setting<String> PROFILE_ID =
      add("profile.id", "off", Parsers.choice("off", "root", "innermost"));
  public static final Setting<Long> LABEL_BUFFER_SIZE =
      add("label.buffer.size", "16m", Parsers.size("1m", "4g"));

  public static final Setting<String> ENGINE =
      add("engine", "auto", Parsers.choice("auto", "async-profiler", "jfr"));
  public static final Setting<Set<Event>> EVENTS =
      add("events", "cpu,wall,alloc,lock", Event::parseList);
  public static final Setting<Long> CPU_INTERVAL =
      add("cpu.interval", "10ms", Parsers.duration("100us", "10s"));
  public static final Setting<String> CPU_TIMER =
      add("cpu.timer", "auto", Parsers.choice("auto", "perf", "ctimer", "itimer"));
  public static final Setting<Long> WALL_INTERVAL =
      add("wall.interval", "20ms", Parsers.duration("1ms", "10s"));
  public static final Setting<Long> ALLOC_INTERVAL =
      add("alloc.interval", "512k", Parsers.size("0", "1g"));
  public static final Setting<Integer> ALLOC_MAX_RATE =
      add("alloc.max.rate", "100", Parsers.integer(0, 1_000_000));
  public static final Setting<Long> LOCK_THRESHOLD =
      add("lock.threshold", "10ms", Parsers.duration("0", "1h"));
  public static final Setting<Long> NATIVE_ALLOC_INTERVAL =
      add("native.alloc.interval", "2m", Parsers.size("0", "1g"));
  public static final Setting<Integer> STACK_DEPTH =
      add("stack.depth", "2048", Parsers.integer(1, 65536));
  public static final Setting<Boolean> GC_BEFORE_CUT = add("gc.before.cut", null, Parsers::flag);
  public static final Setting<Boolean> JVM_HEALTH = add("jvm.health", "true", Parsers::flag);
  public static final Setting<String> PROFILER_ARGS =
      add("profiler.args", null, Parsers::profilerArgs);
  public static final Setting<String> PROFILER_LOG_LEVEL =
      add(
          "profiler.log.level",
          "error",
          Parsers.choice("trace", "debug", "info", "warn", "error", "none"));
  public static final Setting<String> JFR_SETTINGS = add("jfr.settings", null, text -> text);

  public static final Setting<Long> UPLOAD_INTERVAL =
      add("upload.interval", "10s", Parsers.duration("100ms", "1h"));
  public static final Setting<Long> DUTY_DURATION =
      add("duty.duration", null, Parsers.duration("100ms", "1h"));
  public static final Setting<Double> DUTY_RATIO = add("duty.ratio", null, Parsers::ratio);
  public static final Setting<Set<Event>> DUTY_ORDER = add("duty.order", null, Event::parseList);

  public static final Setting<URI> ENDPOINT =
      addSecret("endpoint", "http://localhost:4319", Parsers::endpoint);
  public static final Setting<String> PROTOCOL =
      add("protocol", "profgate", Parsers.choice("profgate", "pyroscope"));
  public static final Setting<Long> UPLOAD_TIMEOUT =
      add("upload.timeout", "10s", Parsers.duration("100ms", "10m"));
  public static final Setting<Long> UPLOAD_QUEUE_SIZE =
      add("upload.queue.size", "8m", Parsers.size("16k", "1g"));
  public static final Setting<Integer> UPLOAD_MAX_ATTEMPTS =
      add("upload.max.attempts", "0", Parsers.integer(0, 1_000_000));
  public static final Setting<Integer> UPLOAD_COMPRESSION =
      add("upload.compression", "1", Parsers.integer(0, 9));
  public static final Setting<Long> SHUTDOWN_TIMEOUT =
      add("shutdown.timeout", "5s", Parsers.duration("0", "10m"));
  public static final Setting<String> TENANT = add("tenant", null, Parsers::headerValue);
  public static final Setting<String> AUTH_TOKEN =
      addSecret("auth.token", null, Parsers::headerValue);
  public static final Setting<String> AUTH_USER = add("auth.user", null, text -> text);
  public static final Setting<String> AUTH_PASSWORD =
      addSecret("auth.password", null, text -> text);
  public static final Setting<Map<String, String>> HEADERS =
      addSecret("headers", "", Parsers::headers);
  public static final Setting<Path> TLS_CA_FILE = add("tls.ca.file", null, Paths::get);
  public static final Setting<Path> TLS_CERT_FILE = add("tls.cert.file", null, Paths::get);
  public static final Setting<Path> TLS_KEY_FILE = add("tls.key.file", null, Paths::get);
  public static final Setting<URI> PROXY = addSecret("proxy", null, Parsers.url("http"));

  /** The name without its prefix, such as {@code upload.interval}. */
  public final String key;

  final String preset;
  final Function<String, T> parser;

  /** Whether the value may hold a password, and so stays out of the log. */
  final boolean secret;

  private Setting(String key, String preset, Function<String, T> parser, boolean secret) {
    this.key = key;
    this.preset = preset;
    this.parser = parser;
    this.secret = secret;
    ALL.put(key, this);
  }

  private static <T> Setting<T> add(String key, String preset, Function<String, T> parser) {
    return new Setting<>(key, preset, parser, false);
  }

  private static <T> Setting<T> addSecret(String key, String preset, Function<String, T> parser) {
    return new Setting<>(key, preset, parser, true);
  }

  static Map<String, Setting<?>> all() {
    return Collections.unmodifiableMap(ALL);
  }

  /** The environment variable's name. */
  @Override
  public String toString() {
    return "PROFGATE_" + key.toUpperCase(Locale.ROOT).replace('.', '_');
  }
}
