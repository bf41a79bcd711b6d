package io.profgate.internal.base;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/**
 * The process's variables. After JDK 21, {@link System#getenv} also makes the JDK read {@code
 * jdk.lang.Process.launchMechanism}, before the application can set it.
 */
public final class Environment {
  private Environment() {}

  public static Map<String, String> read() {
    // Another launcher may have changed its variables since the process began.
    if (!"SUN_STANDARD".equals(System.getProperty("sun.java.launcher"))
        || System.getProperty("java.specification.version").matches("9|1.*|2[01]")) {
      return System.getenv();
    }
    try {
      byte[] bytes = Streams.readText("/proc/self/environ").getBytes(StandardCharsets.ISO_8859_1);
      String text = new String(bytes, Charset.forName(System.getProperty("sun.jnu.encoding")));
      Map<String, String> variables = new HashMap<>();
      for (String variable : text.split("\0")) {
        String[] parts = variable.split("=", 2);
        if (parts.length == 2) {
          variables.putIfAbsent(parts[0], parts[1]);
        }
      }
      return variables;
    } catch (IOException | IllegalArgumentException notLinux) {
      return System.getenv();
    }
  }
}
