package io.profgate.internal;

import io.profgate.internal.base.Log;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Finds the first copy's core. It hangs in an empty thread group: any class loader can reach that,
 * and unlike a system property or an MBean it disturbs nothing of the application's.
 */
final class CoreFinder {
  /** Interned, so also a lock that all copies share. */
  private static final String GROUP = "profgate-core";

  /** Newer JDKs hold thread groups weakly. */
  private static Holder own;

  private static final class Holder extends ThreadGroup implements Supplier<Object> {
    private final Core core = new LocalCore();

    Holder(ThreadGroup root) {
      super(root, GROUP);
    }

    @Override
    public Object get() {
      return core;
    }
  }

  private CoreFinder() {}

  static Core find() {
    try {
      synchronized (GROUP) {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
          root = root.getParent();
        }
        ThreadGroup[] groups = new ThreadGroup[root.activeGroupCount() + 16];
        root.enumerate(groups, false);
        for (ThreadGroup group : groups) {
          if (group instanceof Supplier && GROUP.equals(group.getName())) {
            return forwardTo(((Supplier<?>) group).get());
          }
        }
        own = new Holder(root);
        return own.core;
      }
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.failure("join the agent's other copy in this JVM; use one version of the jar", e);
      return new LocalCore();
    }
  }

  private static Core forwardTo(Object first) throws ReflectiveOperationException {
    Class<?> firstInterface =
        Class.forName(Core.class.getName(), false, first.getClass().getClassLoader());
    Map<String, Method> methods = new HashMap<>();
    for (Method method : Core.class.getMethods()) {
      methods.put(
          method.getName(), firstInterface.getMethod(method.getName(), method.getParameterTypes()));
    }
    return (Core)
        Proxy.newProxyInstance(
            Core.class.getClassLoader(),
            new Class<?>[] {Core.class},
            (proxy, method, arguments) -> {
              try {
                return methods.getOrDefault(method.getName(), method).invoke(first, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }
}
