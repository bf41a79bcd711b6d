package io.profgate;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import java.util.zip.GZIPInputStream;

/** One period's recording, with its labels: a whole JFR file. */
public final class Chunk {
  private final byte[] gzip;
  private final Map<String, String> resource;

  Chunk(byte[] gzip, Map<String, String> resource) {
    this.gzip = gzip;
    this.resource = resource;
  }

  /** The file, compressed as the gateway takes it. */
  public byte[] gzipBytes() {
    return gzip.clone();
  }

  /** The file, uncompressed. */
  public InputStream open() throws IOException {
    return new GZIPInputStream(new ByteArrayInputStream(gzip));
  }

  /** The attributes that name this JVM, such as {@code service.name}. */
  public Map<String, String> resource() {
    return resource;
  }
}
