package io.profgate.internal.base;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** The agent's version, as the build wrote it. */
public final class Version {
  public static final String TEXT = read();

  private Version() {}

  private static String read() {
    InputStream in = Version.class.getResourceAsStream("version.txt");
    try {
      return in == null
          ? "unknown"
          : new String(Streams.readAll(in, 64), StandardCharsets.UTF_8).trim();
    } catch (IOException e) {
      return "unknown";
    }
  }
}
