package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** One finished chunk, read through its metadata. Damage surfaces as a runtime exception. */
public final class JfrChunk {
  public static final int HEADER_SIZE = 68;
  static final int SIZE_AT = 8;
  static final int CHECKPOINT_AT = 16;
  static final int METADATA_AT = 24;
  static final long METADATA_TYPE = 0;
  static final long CHECKPOINT_TYPE = 1;
  private static final int START_TICKS_AT = 48;
  private static final int MAGIC = 0x464c5200;

  /** Sees one event. {@code body} stands at its first field. */
  interface EventVisitor {
    void visit(long typeId, Input body, int from, int to);
  }

  public final long startEpochNanos;
  public final long durationNanos;
  public final long startTicks;
  public final long ticksPerSecond;
  final byte[] bytes;
  final long metadataId;
  final Metadata metadata;
  private final int lastCheckpoint;

  public JfrChunk(byte[] bytes) {
    this.bytes = bytes;
    if (finishedSize(bytes) != bytes.length) {
      throw new IllegalArgumentException("not one whole JFR chunk");
    }
    Input header = at(CHECKPOINT_AT);
    lastCheckpoint = (int) header.fixed();
    int metadataStart = (int) header.fixed();
    startEpochNanos = header.fixed();
    durationNanos = header.fixed();
    startTicks = header.fixed();
    ticksPerSecond = header.fixed();

    Input in = at(metadataStart);
    int metadataEnd = metadataStart + (int) in.varint();
    skipTypeAndTimes(in);
    metadataId = in.varint();
    metadata = Metadata.of(Arrays.copyOfRange(bytes, in.position(), metadataEnd));
  }

  /** The size that a header declares, or -1 if it is not that of a finished chunk. */
  public static long finishedSize(byte[] header) {
    boolean finished =
        header.length >= HEADER_SIZE
            && new Input(header, 0).fixed() >>> 32 == MAGIC
            && new Input(header, METADATA_AT).fixed() != 0;
    long size = finished ? new Input(header, SIZE_AT).fixed() : -1;
    return size < HEADER_SIZE ? -1 : size;
  }

  public static long startTicks(byte[] header) {
    return new Input(header, START_TICKS_AT).fixed();
  }

  public long endTicks() {
    return startTicks + Math.round(durationNanos * (ticksPerSecond / 1e9));
  }

  long toNanos(long ticks) {
    return Math.round(ticks * (1e9 / ticksPerSecond));
  }

  /** The named numeric fields of every event of one type. */
  public List<long[]> numbers(String event, String... fields) {
    List<long[]> rows = new ArrayList<>();
    Type type = metadata.find(event);
    if (type != null) {
      forEachEvent(
          (typeId, body, from, to) -> {
            if (typeId == type.id) {
              long[] values = body.fields(type, null);
              rows.add(
                  Arrays.stream(fields).mapToLong(field -> values[type.indexOf(field)]).toArray());
            }
          });
    }
    return rows;
  }

  /** How many events there are of one type. */
  public int count(String event) {
    Type type = metadata.find(event);
    int[] count = {0};
    if (type != null) {
      forEachEvent((typeId, body, from, to) -> count[0] += typeId == type.id ? 1 : 0);
    }
    return count[0];
  }

  Input at(long offset) {
    return new Input(bytes, (int) offset);
  }

  void forEachEvent(EventVisitor visitor) {
    int from = HEADER_SIZE;
    while (from < bytes.length) {
      Input in = at(from);
      long size = in.varint();
      if (size < 2 || size > bytes.length - from) {
        throw new IllegalArgumentException("the event at offset " + from + " has size " + size);
      }
      visitor.visit(in.varint(), in, from, from + (int) size);
      from += (int) size;
    }
  }

  /** Indexes the named constant pools: type name, then key, then the value's offset. */
  Map<String, Map<Long, Integer>> pools(String... typeNames) {
    return poolsUntil(pool -> false, typeNames);
  }

  /**
   * Indexes one pool only as far as it takes to find these keys. The stacks are most of a chunk,
   * and async-profiler writes them after the threads.
   */
  Map<Long, Integer> poolWith(String typeName, Set<Long> keys) {
    return poolsUntil(pool -> pool.keySet().containsAll(keys), typeName).get(typeName);
  }

  private Map<String, Map<Long, Integer>> poolsUntil(
      Predicate<Map<Long, Integer>> isEnough, String... typeNames) {
    Map<String, Map<Long, Integer>> pools = new HashMap<>();
    for (String name : typeNames) {
      pools.put(name, new HashMap<>());
    }
    long offset = lastCheckpoint;
    long delta = -1;
    while (delta < 0) {
      Input in = at(offset);
      in.varint();
      skipTypeAndTimes(in);
      delta = in.varint();
      in.u8();
      for (int poolsLeft = in.count(); poolsLeft > 0; poolsLeft--) {
        Type type = metadata.type(in.varint());
        Map<Long, Integer> pool = pools.get(type.name);
        for (int left = in.count(); left > 0; left--) {
          long key = in.varint();
          if (pool != null) {
            // The chain runs backwards, and the last checkpoint wins.
            pool.putIfAbsent(key, in.position());
          }
          in.skip(type);
        }
        if (pool != null && isEnough.test(pool)) {
          return pools;
        }
      }
      offset += delta;
    }
    return pools;
  }

  private static void skipTypeAndTimes(Input in) {
    in.varint();
    in.varint();
    in.varint();
  }
}
