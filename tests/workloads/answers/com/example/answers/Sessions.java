package com.example.answers;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A leak, a bounded cache that takes in six times as much, and garbage that is 50 times as much.
 *
 * <p>Arguments: the seconds to run, the leak's bytes a second, the cache's size in bytes, and
 * {@code heap}, {@code native}, or {@code none} for the cache and the garbage alone. It prints the
 * bytes that it has leaked.
 */
public final class Sessions {
  private static final int ENTRY_BYTES = 1024;
  private static final int ARRAY_HEADER = 16;
  private static final List<byte[]> AUDIT = new ArrayList<>();
  private static final Deque<Object> BLOCKS = new ArrayDeque<>();
  private static Map<Long, byte[]> cache;
  private static long cachedEntries;
  private static volatile Object garbage;
  private static Object unsafe;
  private static Method malloc;
  private static Method free;

  private Sessions() {}

  public static void main(String[] args) throws Exception {
    long seconds = Long.parseLong(args[0]);
    double entriesASecond = Double.parseDouble(args[1]) / ENTRY_BYTES;
    cachedEntries = Long.parseLong(args[2]) / ENTRY_BYTES;
    boolean isNative = args[3].equals("native");
    boolean leaks = !args[3].equals("none");
    prepare();
    long start = System.nanoTime();
    long done = 0;
    for (double elapsed = 0; elapsed < seconds; elapsed = (System.nanoTime() - start) / 1e9) {
      for (; done < elapsed * entriesASecond; done++) {
        if (isNative) {
          compress();
          buffer();
        } else {
          if (leaks) {
            audit();
          }
          remember(done);
          render();
        }
      }
      Thread.sleep(20);
    }
    System.out.println("leaked " + (leaks ? done * ENTRY_BYTES : 0));
  }

  @SuppressWarnings("serial")
  private static void prepare() throws ReflectiveOperationException {
    cache =
        new LinkedHashMap<Long, byte[]>() {
          @Override
          protected boolean removeEldestEntry(Map.Entry<Long, byte[]> eldest) {
            return size() > cachedEntries;
          }
        };
    Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    instance.setAccessible(true);
    unsafe = instance.get(null);
    malloc = unsafe.getClass().getMethod("allocateMemory", long.class);
    free = unsafe.getClass().getMethod("freeMemory", long.class);
  }

  static void audit() {
    AUDIT.add(new byte[ENTRY_BYTES - ARRAY_HEADER]);
  }

  static void remember(long request) {
    for (int i = 0; i < 6; i++) {
      cache.put(6 * request + i, new byte[ENTRY_BYTES - ARRAY_HEADER]);
    }
  }

  static void render() {
    for (int i = 0; i < 50; i++) {
      garbage = new byte[ENTRY_BYTES - ARRAY_HEADER];
    }
  }

  static void compress() throws ReflectiveOperationException {
    malloc.invoke(unsafe, (long) ENTRY_BYTES);
  }

  static void buffer() throws ReflectiveOperationException {
    BLOCKS.add(malloc.invoke(unsafe, 6L * ENTRY_BYTES));
    if (BLOCKS.size() > cachedEntries / 6) {
      free.invoke(unsafe, BLOCKS.remove());
    }
  }
}
