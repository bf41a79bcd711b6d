package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Setting;
import java.io.DataInput;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.Consumer;

/** Brings a chunk from a recorder's file onto the heap. */
final class Chunks {
  private Chunks() {}

  /** Reads the rest of a chunk whose header has been read, or skips one that is too large. */
  static void read(byte[] header, long size, DataInput rest, Consumer<JfrChunk> sink)
      throws IOException {
    // The copy with labels and its compressed form come on top.
    long limit = Math.min(Engine.MAX_CHUNK_BYTES, Runtime.getRuntime().maxMemory() / 8);
    if (size > limit) {
      Counter.CHUNKS_DROPPED.add(1);
      Log.warnOnce(
          "large chunk",
          "dropped a chunk of "
              + size
              + " bytes, above the limit of "
              + limit
              + "; lengthen the events' intervals or shorten "
              + Setting.UPLOAD_INTERVAL);
      skip(size - header.length, rest);
      return;
    }
    byte[] bytes = Arrays.copyOf(header, (int) size);
    rest.readFully(bytes, header.length, bytes.length - header.length);
    sink.accept(new JfrChunk(bytes));
  }

  static void skip(long count, DataInput in) throws IOException {
    byte[] block = new byte[8192];
    for (long left = count; left > 0; left -= block.length) {
      in.readFully(block, 0, (int) Math.min(left, block.length));
    }
  }
}
