package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Decodes a chunk's samples, with their threads and stacks. Only listeners pay for this. */
public final class SampleReader {
  /** What a sample's amount measures. */
  public enum Measure {
    CPU_SAMPLES,
    WALL_SAMPLES,
    ALLOCATED_BYTES,
    LOCK_NANOS
  }

  /** Receives samples. Equal stack keys give the same list, leaf first. */
  public interface Visitor {
    void visit(long threadId, String threadName, List<String> frames, Measure measure, long amount);
  }

  private static final String THREAD = "java.lang.Thread";
  private static final String STRING = "java.lang.String";
  private static final String CLASS = "java.lang.Class";
  private static final String STACK = "jdk.types.StackTrace";
  private static final String METHOD = "jdk.types.Method";
  private static final String SYMBOL = "jdk.types.Symbol";

  private final JfrChunk chunk;
  private final Map<String, Map<Long, Integer>> pools;
  private final Map<Long, List<String>> stacks = new HashMap<>();
  private final Map<Long, String> methods = new HashMap<>();

  public SampleReader(JfrChunk chunk) {
    this.chunk = chunk;
    pools = chunk.pools(THREAD, STRING, CLASS, STACK, METHOD, SYMBOL);
  }

  public void read(Visitor visitor) {
    chunk.forEachEvent(
        (typeId, body, from, to) -> {
          if (typeId > JfrChunk.CHECKPOINT_TYPE) {
            read(chunk.metadata.type(typeId), body, visitor);
          }
        });
  }

  private void read(Type type, Input body, Visitor visitor) {
    switch (type.name) {
      case "jdk.ExecutionSample":
        emit(type, body, Measure.CPU_SAMPLES, null, visitor);
        break;
      case "profiler.WallClockSample":
        emit(type, body, Measure.WALL_SAMPLES, "samples", visitor);
        break;
      case "jdk.ObjectAllocationInNewTLAB":
        emit(type, body, Measure.ALLOCATED_BYTES, "tlabSize", visitor);
        break;
      case "jdk.ObjectAllocationOutsideTLAB":
        emit(type, body, Measure.ALLOCATED_BYTES, "allocationSize", visitor);
        break;
      case "jdk.ObjectAllocationSample":
        emit(type, body, Measure.ALLOCATED_BYTES, "weight", visitor);
        break;
      case "jdk.JavaMonitorEnter":
      case "jdk.ThreadPark":
        emit(type, body, Measure.LOCK_NANOS, "duration", visitor);
        break;
      default:
        break;
    }
  }

  private void emit(Type type, Input body, Measure measure, String weightField, Visitor visitor) {
    long[] values = body.fields(type, null);
    long amount = weightField == null ? 1 : values[type.indexOf(weightField)];
    if (measure == Measure.LOCK_NANOS) {
      amount = Math.round(amount * (1e9 / chunk.ticksPerSecond));
    }
    long thread = values[type.threadIndex()];
    String name = text(lookUp(THREAD, thread, "javaName"));
    visitor.visit(
        lookUp(THREAD, thread, "javaThreadId"),
        name.isEmpty() ? text(lookUp(THREAD, thread, "osName")) : name,
        stacks.computeIfAbsent(values[type.indexOf("stackTrace")], this::stack),
        measure,
        amount);
  }

  private List<String> stack(long key) {
    long offset = lookUp(STACK, key, "frames");
    List<String> frames = new ArrayList<>();
    if (offset != 0) {
      Type frame = chunk.metadata.find("jdk.types.StackFrame");
      int method = frame.indexOf("method");
      Input in = chunk.at(offset);
      for (int left = in.count(); left > 0; left--) {
        frames.add(methods.computeIfAbsent(in.fields(frame, null)[method], this::method));
      }
    }
    return Collections.unmodifiableList(frames);
  }

  private String method(long key) {
    String name = symbol(lookUp(METHOD, key, "name"));
    if (name.isEmpty()) {
      return "[unknown]";
    }
    String owner = symbol(lookUp(CLASS, lookUp(METHOD, key, "type"), "name"));
    // async-profiler gives native code this descriptor, and its library as the class.
    boolean isNative = symbol(lookUp(METHOD, key, "descriptor")).equals("()L;");
    return isNative || owner.isEmpty() ? name : owner.replace('/', '.') + "." + name;
  }

  private String symbol(long key) {
    return text(lookUp(SYMBOL, key, "string"));
  }

  /** A field of a pooled value, as {@link Input#fields} gives it; 0 if the key is missing. */
  private long lookUp(String pool, long key, String field) {
    Integer offset = pools.get(pool).get(key);
    Type type = chunk.metadata.find(pool);
    return offset == null ? 0 : chunk.at(offset).fields(type, null)[type.indexOf(field)];
  }

  private String text(long offset) {
    if (offset == 0) {
      return "";
    }
    Input in = chunk.at(offset);
    long inline = in.u8() == 2 ? pools.get(STRING).getOrDefault(in.varint(), 0) : offset;
    String text = inline == 0 ? null : chunk.at(inline).string();
    return text == null ? "" : text;
  }
}
