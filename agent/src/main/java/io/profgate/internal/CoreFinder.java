package io.profgate.internal;

import io.profgate.internal.base.Log;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.CodeSource;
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
        URL jar = jarOfPassingLoader();
        return jar == null ? (Core) host(root) : forwardTo(hostInOwnLoader(jar, root));
      }
    } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
      Log.failure("join the agent's other copy in this JVM; use one version of the jar", e);
      return new LocalCore();
    }
  }

  private static Object host(ThreadGroup root) {
    own = new Holder(root);
    return own.core;
  }

  /** The jar's place, if this class loader may be closed while the JVM lives on; else null. */
  private static URL jarOfPassingLoader() {
    ClassLoader loader = CoreFinder.class.getClassLoader();
    CodeSource source = CoreFinder.class.getProtectionDomain().getCodeSource();
    boolean lasting =
        loader == null
            || loader == ClassLoader.getSystemClassLoader()
            || loader.getClass().getName().endsWith(".ExtensionClassLoader");
    URL place = lasting || source == null ? null : source.getLocation();
    return place != null && place.getProtocol().equals("file") ? place : null;
  }

  /** A web application's loader ends at a redeployment, and the next deployment needs the core. */
  private static Object hostInOwnLoader(URL jar, ThreadGroup root)
      throws ReflectiveOperationException {
    ClassLoader loader =
        new URLClassLoader(new URL[] {jar}, ClassLoader.getSystemClassLoader().getParent());
    Method host =
        Class.forName(CoreFinder.class.getName(), true, loader)
            .getDeclaredMethod("host", ThreadGroup.class);
    host.setAccessible(true);
    // An idle hook keeps that loader for good: a native library with live signal handlers must not
    // be unloaded.
    Thread keeper = new Thread(GROUP);
    keeper.setContextClassLoader(loader);
    Runtime.getRuntime().addShutdownHook(keeper);
    return host.invoke(null, root);
  }

  private static Core forwardTo(Object first) throws ReflectiveOperationException {
    Class<?> firstInterface =
        Class.forName(Core.class.getName(), false, first.getClass().getClassLoader());
    Map<String, Method> methods = new HashMap<>();
    for (Method method : firstInterface.getMethods()) {
      methods.put(method.getName(), method);
    }
    return (Core)
        Proxy.newProxyInstance(
            Core.class.getClassLoader(),
            new Class<?>[] {Core.class},
            (proxy, method, arguments) -> {
              Method target =
                  method.getDeclaringClass() == Core.class ? methods.get(method.getName()) : method;
              try {
                return target == null ? null : target.invoke(first, arguments);
              } catch (InvocationTargetException e) {
                if (!(e.getCause() instanceof LinkageError)) {
                  throw e.getCause();
                }
                // The first copy's jar is gone. Only the entries load classes, and for them null is
                // no token.
                Log.failure("use the agent's first copy in this JVM", e.getCause());
                return null;
              }
            });
  }
}
