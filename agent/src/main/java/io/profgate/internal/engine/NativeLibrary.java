package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Loads the bundled async-profiler, once, unless the JVM has another. */
final class NativeLibrary {
  private static final Pattern OTHER_LIBRARY =
      Pattern.compile("(?i)[^\\s:=]*lib(async-?|java)Profiler[^\\s=]*");
  private static final Pattern OTHER_AGENT =
      Pattern.compile("(?i)^-javaagent:([^=]*[/\\\\])?(pyroscope|async-profiler)[^/\\\\=]*\\.jar");
  static final String MAPS = "/proc/self/maps";
  private static AsyncProfiler loaded;

  private NativeLibrary() {}

  static boolean isMac() {
    return System.getProperty("os.name").startsWith("Mac");
  }

  static synchronized AsyncProfiler load(Settings settings) throws IOException {
    if (loaded != null) {
      return loaded;
    }
    String other = otherCopy(settings);
    if (other != null) {
      throw new IOException(
          "this JVM has another async-profiler (" + other + "), and a second copy could crash it");
    }
    String platform = platform();
    Path folder = TempFolder.get(settings, TempFolder.MIN_ROOM_BYTES);
    Path file = folder.resolve("libasyncProfiler.so");
    try {
      loaded = new AsyncProfiler(platform, file);
      MethodIdGuard.install(file);
      return loaded;
    } catch (IOException e) {
      if (!(e.getCause() instanceof UnsatisfiedLinkError)) {
        throw e;
      }
      throw new IOException(
          "its library does not load ("
              + e.getMessage()
              + "); if "
              + folder.getParent()
              + " is mounted noexec, set "
              + Setting.TEMP_DIR
              + " to a folder that is not",
          e);
    } finally {
      Files.deleteIfExists(file);
    }
  }

  private static String platform() throws IOException {
    String system = System.getProperty("os.name");
    String processor = System.getProperty("os.arch");
    if (isMac()) {
      return "macos";
    }
    if (system.equals("Linux") && (processor.equals("amd64") || processor.equals("aarch64"))) {
      return processor.equals("amd64") ? "linux-x64" : "linux-arm64";
    }
    throw new IOException("it has no build for " + system + " on " + processor);
  }

  /** Names a copy that is loaded, or that another agent is about to load; null if there is none. */
  private static String otherCopy(Settings settings) throws IOException {
    if (settings.otel("otel.inferred.spans.enabled").equalsIgnoreCase("true")) {
      return "OpenTelemetry's inferred-spans extension";
    }
    List<String> lines = new ArrayList<>();
    if (new File(MAPS).canRead()) {
      lines.addAll(Arrays.asList(Streams.readText(MAPS).split("\n")));
    }
    try {
      ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
          .filter(
              argument -> argument.startsWith("-agentpath:") || argument.startsWith("-javaagent:"))
          .forEach(lines::add);
    } catch (LinkageError e) {
      Log.debug("cannot see the JVM's other agents: " + e);
    }
    for (String line : lines) {
      Matcher match = (line.startsWith("-javaagent:") ? OTHER_AGENT : OTHER_LIBRARY).matcher(line);
      if (line.toLowerCase(Locale.ROOT).matches(".*(profiler|pyroscope).*") && match.find()) {
        return match.group();
      }
    }
    return null;
  }
}
