package io.profgate.internal.upload;

import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.jfr.Output;
import io.profgate.internal.jfr.PyroscopeChunks;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.zip.GZIPOutputStream;

/** A compressed chunk and where it came from. */
public final class Payload {
  private static final long NANOS_A_SECOND = 1_000_000_000;

  final byte[] gzip;
  final Map<String, String> resource;
  final long startEpochNanos;
  final long durationNanos;

  public Payload(Output chunk, JfrChunk source, Map<String, String> resource, int level) {
    this(compress(chunk, level), resource, source.startEpochNanos, source.durationNanos);
  }

  /** What Pyroscope's own parser must be given to find a chunk's true amounts. */
  public static List<Payload> forPyroscope(
      Output chunk, JfrChunk source, Map<String, String> resource, Settings settings) {
    List<Payload> payloads = new ArrayList<>();
    for (Output piece : new PyroscopeChunks(chunk, NANOS_A_SECOND / sampleRate(settings)).write()) {
      byte[] gzip = compress(piece, settings.get(Setting.UPLOAD_COMPRESSION));
      // Pyroscope 1 keeps one profile for each series and millisecond.
      long start = source.startEpochNanos + TimeUnit.MILLISECONDS.toNanos(payloads.size());
      payloads.add(new Payload(gzip, resource, start, source.durationNanos));
    }
    return payloads;
  }

  /** Pyroscope's one rate for CPU and wall samples, which is that of the finer. */
  static long sampleRate(Settings settings) {
    long wall = settings.get(Setting.WALL_INTERVAL);
    long cpu = settings.get(Setting.CPU_INTERVAL);
    Set<Event> events = settings.get(Setting.EVENTS);
    long interval = events.contains(Event.CPU) ? cpu : wall;
    if (events.contains(Event.WALL)) {
      interval = Math.min(interval, wall);
    }
    return Math.max(1, NANOS_A_SECOND / interval);
  }

  Payload(byte[] gzip, Map<String, String> resource, long startEpochNanos, long durationNanos) {
    this.gzip = gzip;
    this.resource = resource;
    this.startEpochNanos = startEpochNanos;
    this.durationNanos = durationNanos;
  }

  /** The same chunk, from a JVM that has learnt its name meanwhile. */
  public Payload withResource(Map<String, String> other) {
    return new Payload(gzip, other, startEpochNanos, durationNanos);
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
