package io.profgate.internal.upload;

import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.jfr.Output;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.zip.GZIPOutputStream;

/** A compressed chunk and where it came from. */
public final class Payload {
  final byte[] gzip;
  final Map<String, String> resource;
  final long startEpochNanos;
  final long durationNanos;

  public Payload(Output chunk, JfrChunk source, Map<String, String> resource, int level) {
    this(compress(chunk, level), resource, source.startEpochNanos, source.durationNanos);
  }

  Payload(byte[] gzip, Map<String, String> resource, long startEpochNanos, long durationNanos) {
    this.gzip = gzip;
    this.resource = resource;
    this.startEpochNanos = startEpochNanos;
    this.durationNanos = durationNanos;
  }

  private static byte[] compress(Output chunk, int level) {
    ByteArrayOutputStream packed = new ByteArrayOutputStream(chunk.size() / 3);
    try (OutputStream out = new LevelledGzip(packed, level)) {
      // In blocks: zlib holds off garbage collection for as long as it works on one.
      for (int at = 0; at < chunk.size(); at += LevelledGzip.BLOCK) {
        out.write(chunk.array(), at, Math.min(LevelledGzip.BLOCK, chunk.size() - at));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return packed.toByteArray();
  }

  private static final class LevelledGzip extends GZIPOutputStream {
    static final int BLOCK = 16 * 1024;

    LevelledGzip(OutputStream out, int level) throws IOException {
      super(out, BLOCK);
      def.setLevel(level);
    }
  }
}
