package io.profgate.internal.base;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;

/** What Java 8's streams lack. */
public final class Streams {
  private Streams() {}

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
