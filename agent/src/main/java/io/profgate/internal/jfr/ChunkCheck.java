package io.profgate.internal.jfr;

/** Finds the holes that failed writes leave in a chunk whose header looks finished. */
public final class ChunkCheck {
  private ChunkCheck() {}

  /** Reads every event and constant pool. Each must end exactly where its size says. */
  public static boolean isWhole(JfrChunk chunk) {
    try {
      chunk.forEachEvent(
          (typeId, body, from, to) -> {
            if (typeId == JfrChunk.METADATA_TYPE) {
              return;
            }
            if (typeId == JfrChunk.CHECKPOINT_TYPE) {
              skipCheckpoint(chunk, body);
            } else {
              body.skip(chunk.metadata.type(typeId));
            }
            if (body.position() != to) {
              throw new IllegalArgumentException("the event at offset " + from + " is torn");
            }
          });
      return true;
    } catch (RuntimeException damaged) {
      return false;
    }
  }

  private static void skipCheckpoint(JfrChunk chunk, Input body) {
    // Its start, duration, distance to the one before, and flags.
    body.varint();
    body.varint();
    body.varint();
    body.u8();
    for (int poolsLeft = body.count(); poolsLeft > 0; poolsLeft--) {
      Type type = chunk.metadata.type(body.varint());
      for (int left = body.count(); left > 0; left--) {
        body.varint();
        body.skip(type);
      }
    }
  }
}
