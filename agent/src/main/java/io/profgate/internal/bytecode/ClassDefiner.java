package io.profgate.internal.bytecode;

import io.profgate.internal.base.Streams;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Copies a class of the agent's into another class loader. */
public final class ClassDefiner {
  private static final int MAX_CLASS_BYTES = 1 << 20;

  /** Runs in a loader of its own, so that the class path gains no access to the JDK's insides. */
  public static final class Opener
      implements Consumer<AccessibleObject>, Supplier<MethodHandles.Lookup> {
    @Override
    public void accept(AccessibleObject member) {
      member.setAccessible(true);
    }

    @Override
    public MethodHandles.Lookup get() {
      return MethodHandles.lookup();
    }
  }

  private static final class OpenerLoader extends ClassLoader {
    OpenerLoader() {
      super(null);
    }

    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  private final Class<?> opener;
  private final Method defineClass;

  public ClassDefiner(Instrumentation instrumentation)
      throws ReflectiveOperationException, IOException {
    opener = new OpenerLoader().define(bytesOf(Opener.class.getName()));
    if (!System.getProperty("java.specification.version").startsWith("1.")) {
      openJavaLang(instrumentation, opener);
    }
    defineClass =
        ClassLoader.class.getDeclaredMethod(
            "defineClass", String.class, byte[].class, int.class, int.class);
    opener
        .getMethod("accept", AccessibleObject.class)
        .invoke(opener.getConstructor().newInstance(), defineClass);
  }

  private static void openJavaLang(Instrumentation instrumentation, Class<?> to)
      throws ReflectiveOperationException {
    Method getModule = Class.class.getMethod("getModule");
    Class<?> module = getModule.getReturnType();
    Instrumentation.class
        .getMethod("redefineModule", module, Set.class, Map.class, Map.class, Set.class, Map.class)
        .invoke(
            instrumentation,
            getModule.invoke(Object.class),
            Collections.emptySet(),
            Collections.emptyMap(),
            Collections.singletonMap("java.lang", Collections.singleton(getModule.invoke(to))),
            Collections.emptySet(),
            Collections.emptyMap());
  }

  /** A lookup that can define classes in {@code java.lang}. It needs Java 9 or later. */
  public MethodHandles.Lookup lookupInJavaLang() throws ReflectiveOperationException {
    Object opened = ((Supplier<?>) opener.getConstructor().newInstance()).get();
    return (MethodHandles.Lookup)
        MethodHandles.class
            .getMethod("privateLookupIn", Class.class, MethodHandles.Lookup.class)
            .invoke(null, Object.class, opened);
  }

  /** Throws {@link NoClassDefFoundError} if that loader lacks one of the class's supertypes. */
  public void copy(String className, ClassLoader loader)
      throws ReflectiveOperationException, IOException {
    byte[] bytes = bytesOf(className);
    try {
      defineClass.invoke(loader, className, bytes, 0, bytes.length);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof LinkageError) {
        throw (LinkageError) e.getCause();
      }
      throw e;
    }
  }

  private static byte[] bytesOf(String className) throws IOException {
    String file = "/" + className.replace('.', '/') + ".class";
    InputStream stream = ClassDefiner.class.getResourceAsStream(file);
    if (stream == null) {
      throw new IOException("the agent's jar lacks " + file);
    }
    return Streams.readAll(stream, MAX_CLASS_BYTES);
  }
}
