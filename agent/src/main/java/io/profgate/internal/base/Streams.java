package io.profgate.internal.base;

import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** What Java 8's streams lack. */
public final class Streams {
  private static final int MAX_PROC_FILE_BYTES = 16 << 20;

  private Streams() {}

  /**
   * Reads a file of {@code /proc}. The agent opens no file through {@code Files}: that makes a
   * channel, which fixes the JVM's network settings (see {@link Startup}).
   */
  public static String readText(String path) throws IOException {
    byte[] bytes = readAll(new FileInputStream(path), MAX_PROC_FILE_BYTES);
    return new String(bytes, StandardCharsets.ISO_8859_1);
  }

  /** Reads to the end and closes the stream. */
  public static byte[] readAll(InputStream stream, int limit) throws IOException {
    try (InputStream in = stream) {
      return readRest(in, limit);
    }
  }

  /** Reads to the end. */
  public static byte[] readRest(InputStream in, int limit) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    byte[] block = new byte[8192];
    for (int count = in.read(block); count >= 0; count = in.read(block)) {
      if (count > limit - out.size()) {
        throw new IOException("it is larger than " + limit + " bytes");
      }
      out.write(block, 0, count);
    }
    return out.toByteArray();
  }
}
