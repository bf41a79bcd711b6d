package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.ChunkCheck;
import io.profgate.internal.jfr.JfrChunk;
import java.io.File;
import java.util.function.Consumer;

/** Watches the volume that async-profiler's file is on. The profiler ignores a write that fails. */
final class Volume {
  /** So much is not filled and freed again between two looks, a tenth of a second apart. */
  private static final long AMPLE_BYTES = 1 << 30;

  private final File place;
  private long leastRoom;

  Volume(File place) {
    this.place = place;
    leastRoom = place.getUsableSpace();
  }

  /** Whether to leave a file of this size, so that the application keeps as much room as that. */
  boolean isCrowdedBy(long fileBytes) {
    long room = place.getUsableSpace();
    leastRoom = Math.min(leastRoom, room);
    return room < Math.max(fileBytes, TempFolder.MIN_ROOM_BYTES / 2);
  }

  /** A sink that drops a chunk with holes. Looking for them is spared where there can be none. */
  Consumer<JfrChunk> checkBefore(Consumer<JfrChunk> sink) {
    return chunk -> {
      if (Math.min(leastRoom, place.getUsableSpace()) >= AMPLE_BYTES || ChunkCheck.isWhole(chunk)) {
        sink.accept(chunk);
        return;
      }
      Counter.CHUNKS_DROPPED.add(1);
      Log.warnOnce("torn chunk", "dropped a chunk, because " + place + " was full for a moment");
    };
  }
}
