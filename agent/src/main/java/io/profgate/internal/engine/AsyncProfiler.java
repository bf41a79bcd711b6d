package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import java.io.BufferedInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/**
 * The bundled async-profiler. Its jar lies whole inside ours and has a class loader of its own:
 * that hides it from the application, and unlike shading keeps the names that its natives are bound
 * by.
 */
final class AsyncProfiler {
  static final int MAX_LIBRARY_BYTES = 8 << 20;
  private static final int MAX_CLASS_BYTES = 1 << 20;
  private static final String API = "one.profiler.AsyncProfiler";
  private static final String RECORDING = "one.profiler.Recording";

  /**
   * Gives the calling thread a view of the time of its last sample, valid until the thread ends.
   */
  final Supplier<ByteBuffer> lastSampleTimes = this::lastSampleTime;

  private final Object instance;
  private final Method execute;
  private final Method threadLocalBuffer;

  private static final class Loader extends ClassLoader {
    private final Map<String, byte[]> classes;

    Loader(Map<String, byte[]> classes) {
      super(null);
      this.classes = classes;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      byte[] bytes = classes.get(name.replace('.', '/') + ".class");
      if (bytes == null) {
        throw new ClassNotFoundException(name);
      }
      return defineClass(name, bytes, 0, bytes.length, AsyncProfiler.class.getProtectionDomain());
    }
  }

  /** Unpacks the native library to a file, and loads it. */
  AsyncProfiler(String platform, Path library) throws IOException {
    try {
      ClassLoader loader = new Loader(unpack(platform, library));
      Class<?> api = loader.loadClass(API);
      execute = api.getMethod("execute", String.class);
      threadLocalBuffer = loader.loadClass(RECORDING).getDeclaredMethod("getThreadLocalBuffer");
      threadLocalBuffer.setAccessible(true);
      instance = api.getMethod("getInstance", String.class).invoke(null, library.toString());
      // Here rather than on an application's thread.
      Class.forName(RECORDING, true, loader);
    } catch (ReflectiveOperationException e) {
      throw failure(e);
    }
  }

  /** Writes the platform's library to a file, and returns the classes. */
  private static Map<String, byte[]> unpack(String platform, Path library) throws IOException {
    InputStream jar = AsyncProfiler.class.getResourceAsStream("async-profiler.zip");
    if (jar == null) {
      throw new IOException("the agent's jar was repackaged without async-profiler.zip");
    }
    Map<String, byte[]> classes = new HashMap<>();
    try (ZipInputStream entries = new ZipInputStream(new BufferedInputStream(jar))) {
      for (ZipEntry entry = entries.getNextEntry(); entry != null; entry = entries.getNextEntry()) {
        if (entry.getName().equals(platform + "/libasyncProfiler.so")) {
          try (OutputStream out = new FileOutputStream(library.toFile())) {
            out.write(Streams.readRest(entries, MAX_LIBRARY_BYTES));
          }
        } else if (entry.getName().endsWith(".class")) {
          classes.put(entry.getName(), Streams.readRest(entries, MAX_CLASS_BYTES));
        }
      }
    }
    return classes;
  }

  void execute(String command) throws IOException {
    try {
      execute.invoke(instance, command);
    } catch (ReflectiveOperationException e) {
      throw failure(e);
    }
  }

  private ByteBuffer lastSampleTime() {
    try {
      ByteBuffer view = (ByteBuffer) threadLocalBuffer.invoke(null);
      return view == null ? null : view.order(ByteOrder.nativeOrder());
    } catch (ReflectiveOperationException e) {
      Log.failure("see when a thread was sampled, so all its activations are logged", e);
      return null;
    }
  }

  private static IOException failure(ReflectiveOperationException e) {
    Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
    return new IOException(
        cause.getMessage() == null ? cause.toString() : cause.getMessage(), cause);
  }
}
