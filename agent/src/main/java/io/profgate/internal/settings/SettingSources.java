package io.profgate.internal.settings;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;

/**
 * Gathers settings. Options beat system properties, those beat the environment, and that beats the
 * file. Only the file is read again.
 */
public final class SettingSources {
  static final String ENVIRONMENT = "the environment";
  private static final int MAX_FILE_BYTES = 1 << 20;
  private static final List<String> USUAL_FILES =
      Arrays.asList("profgate.properties", "pyroscope.properties");

  private final Map<String, Given> fixed = new HashMap<>();
  private final Path namedFile;
  private final Path file;
  private final String packaged;
  private String fileText;
  private Settings current;

  public SettingSources(
      Map<String, String> options, Properties system, Map<String, String> environment) {
    add(environment, ENVIRONMENT, false, fixed);
    add(toMap(system), "the system properties", false, fixed);
    add(options, "the agent's options", true, fixed);
    namedFile = new Settings(fixed, null).get(Setting.CONFIG_FILE);
    Path usual =
        USUAL_FILES.stream()
            .map(Paths::get)
            .filter(Files::exists)
            .findFirst()
            .orElse(Paths.get(USUAL_FILES.get(0)));
    file = namedFile != null ? namedFile : usual;
    packaged =
        readFromClassPath(
            namedFile == null ? USUAL_FILES : Collections.singletonList(namedFile.toString()));
  }

  /** Reads the file and logs what is wrong. Returns the same object while the file is unchanged. */
  public Settings load() {
    String problem = null;
    String text = fileText == null ? "" : fileText;
    try {
      // By content: a mounted ConfigMap changes through a link, and need not change its time.
      if (Files.isRegularFile(file)) {
        text =
            new String(
                Streams.readAll(new FileInputStream(file.toFile()), MAX_FILE_BYTES),
                StandardCharsets.UTF_8);
      } else if (fileText == null && packaged != null) {
        text = packaged;
      } else if (namedFile != null) {
        problem = "there is no such file";
      }
    } catch (IOException e) {
      problem = Log.describe(e);
    }
    if (!text.equals(fileText)) {
      fileText = text;
      current = parse(text);
    }
    if (problem != null) {
      Log.warnOnce("settings file", "cannot read the settings in " + file + ": " + problem);
    }
    return current;
  }

  private Settings parse(String text) {
    Map<String, Given> given = new HashMap<>();
    List<String> problems = new ArrayList<>();
    try {
      Properties properties = new Properties();
      properties.load(new StringReader(text));
      add(toMap(properties), file.toString(), true, given);
    } catch (IOException | IllegalArgumentException e) {
      Log.warn("cannot parse " + file + ": " + e.getMessage());
      if (current != null) {
        return current;
      }
    }
    fixed.forEach(
        (name, value) -> {
          Given beaten = given.put(name, value);
          if (current != null && beaten != null && !beaten.text.equals(value.text)) {
            problems.add(beaten + " has no effect while " + value + " is set");
          }
        });
    Settings settings = new Settings(given, current);
    Log.setLevel(Log.Level.valueOf(settings.get(Setting.LOG_LEVEL).toUpperCase(Locale.ROOT)));
    problems.addAll(settings.problems());
    problems.forEach(Log::warn);
    return settings;
  }

  private static void add(
      Map<String, String> source, String place, boolean prefixOptional, Map<String, Given> out) {
    source.forEach(
        (name, text) -> {
          String key = name.toLowerCase(Locale.ROOT).replace('_', '.').replace('-', '.');
          boolean prefixed =
              key.startsWith("profgate.")
                  || key.startsWith("pyroscope.")
                  || key.startsWith("otel.");
          if ((prefixed || prefixOptional) && text != null && !text.trim().isEmpty()) {
            out.put(prefixed ? key : "profgate." + key, new Given(name, text.trim(), place));
          }
        });
  }

  private static Map<String, String> toMap(Properties properties) {
    Map<String, String> map = new TreeMap<>();
    for (String name : properties.stringPropertyNames()) {
      map.put(name, properties.getProperty(name));
    }
    return map;
  }

  private static String readFromClassPath(List<String> names) {
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    for (String name : names) {
      InputStream in = context == null ? null : context.getResourceAsStream(name);
      in = in != null ? in : ClassLoader.getSystemResourceAsStream(name);
      try {
        if (in != null) {
          return new String(Streams.readAll(in, MAX_FILE_BYTES), StandardCharsets.UTF_8);
        }
      } catch (IOException e) {
        Log.failure("read " + name + " from the class path", e);
      }
    }
    return null;
  }
}
