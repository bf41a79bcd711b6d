package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The names behind a chunk's keys. Its pools are indexed when the first is asked for. */
final class Names {
  private static final String THREAD = "java.lang.Thread";
  private static final String STRING = "java.lang.String";
  private static final String CLASS = "java.lang.Class";
  private static final String STACK = "jdk.types.StackTrace";
  private static final String METHOD = "jdk.types.Method";
  private static final String SYMBOL = "jdk.types.Symbol";

  private final JfrChunk chunk;
  private final Map<Long, List<String>> stacks = new HashMap<>();
  private final Map<Long, String> methods = new HashMap<>();
  private Map<String, Map<Long, Integer>> pools;

  Names(JfrChunk chunk) {
    this.chunk = chunk;
  }

  long javaThreadId(long key) {
    return lookUp(THREAD, key, "javaThreadId");
  }

  /** Whether the agent has added this thread to one of async-profiler's chunks. */
  boolean isAddedThread(long key) {
    return !chunk.metadata.isFromJdk()
        && lookUp(THREAD, key, "osName") != 0
        && lookUp(THREAD, key, "osThreadId") == 0;
  }

  String thread(long key) {
    String name = text(lookUp(THREAD, key, "javaName"));
    return name.isEmpty() ? text(lookUp(THREAD, key, "osName")) : name;
  }

  String className(long key) {
    return symbol(lookUp(CLASS, key, "name")).replace('/', '.');
  }

  /** Leaf first. Equal keys give the same list. */
  List<String> stack(long key) {
    return stacks.computeIfAbsent(key, this::readStack);
  }

  private List<String> readStack(long key) {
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
    String owner = className(lookUp(METHOD, key, "type"));
    // async-profiler gives native code this descriptor, and its library as the class.
    boolean isNative = symbol(lookUp(METHOD, key, "descriptor")).equals("()L;");
    return isNative || owner.isEmpty() ? name : owner + "." + name;
  }

  private String symbol(long key) {
    return text(lookUp(SYMBOL, key, "string"));
  }

  /** A field of a pooled value, as {@link Input#fields} gives it; 0 if the key is missing. */
  private long lookUp(String pool, long key, String field) {
    if (pools == null) {
      pools = chunk.pools(THREAD, STRING, CLASS, STACK, METHOD, SYMBOL);
    }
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
