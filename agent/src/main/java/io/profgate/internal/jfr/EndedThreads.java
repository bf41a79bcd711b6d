package io.profgate.internal.jfr;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Adds to a chunk the threads that ended while it was recorded. The JDK lists the threads of an
 * in-memory recording only when it writes it, so those are missing, and are taken from the chunk
 * before. One instance serves a run of chunks.
 */
public final class EndedThreads {
  private static final String THREAD = "java.lang.Thread";

  /** The last chunk's entries, as they were encoded, by their keys. */
  private Map<Long, byte[]> known = new HashMap<>();

  /** Returns the chunk itself if it lacks none. */
  public JfrChunk addTo(JfrChunk chunk) {
    Map<Long, byte[]> gone = known;
    known = threadsOf(chunk);
    gone.keySet().removeAll(known.keySet());
    Map<Long, byte[]> missing = gone.isEmpty() ? gone : withEvents(chunk, gone);
    return missing.isEmpty() ? chunk : append(chunk, missing);
  }

  private static Map<Long, byte[]> threadsOf(JfrChunk chunk) {
    Type thread = chunk.metadata.find(THREAD);
    Map<Long, byte[]> threads = new HashMap<>();
    for (Map.Entry<Long, Integer> entry : chunk.pools(THREAD).get(THREAD).entrySet()) {
      Input in = chunk.at(entry.getValue());
      in.skip(thread);
      threads.put(entry.getKey(), Arrays.copyOfRange(chunk.bytes, entry.getValue(), in.position()));
    }
    return threads;
  }

  private static Map<Long, byte[]> withEvents(JfrChunk chunk, Map<Long, byte[]> threads) {
    Map<Long, byte[]> found = new HashMap<>();
    chunk.forEachEvent(
        (typeId, body, from, to) -> {
          Type type = typeId > JfrChunk.CHECKPOINT_TYPE ? chunk.metadata.type(typeId) : null;
          if (type != null && type.threadIndex() >= 0) {
            found.computeIfAbsent(body.fields(type, null)[type.threadIndex()], threads::get);
          }
        });
    return found;
  }

  private static JfrChunk append(JfrChunk chunk, Map<Long, byte[]> threads) {
    Output out = new Output(chunk.bytes.length + 4096);
    out.copy(chunk.bytes, 0, chunk.bytes.length);
    int event = out.beginEvent(JfrChunk.CHECKPOINT_TYPE);
    long lastCheckpoint = chunk.at(JfrChunk.CHECKPOINT_AT).fixed();
    // Its start, duration, distance to the one before and flags, and then one pool.
    out.varints(chunk.startTicks, 0, lastCheckpoint - event).u8(0);
    out.varints(1, chunk.metadata.find(THREAD).id, threads.size());
    threads.forEach((key, entry) -> out.varint(key).copy(entry, 0, entry.length));
    out.endEvent(event);
    out.setFixed(JfrChunk.SIZE_AT, out.size());
    out.setFixed(JfrChunk.CHECKPOINT_AT, event);
    return new JfrChunk(out.toBytes());
  }
}
