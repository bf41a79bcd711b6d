package io.profgate.internal.base;

import java.io.FilePermission;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * The first seconds of the JVM, which belong to the application. Some parts of the JDK read their
 * settings once, at their first use, and applications make those settings in {@code main}. The
 * agent uses such a part only after the application has, or after the grace period.
 */
public final class Startup {
  /** A part of the JDK, with classes that are loaded only once it has read its settings. */
  public enum Part {
    /** Reads {@code java.net.preferIPv4Stack}. Every NIO channel loads it, a file's included. */
    NETWORK_LIBRARY("sun.nio.ch.IOUtil", "java.net.Inet4AddressImpl", "java.net.Inet6AddressImpl"),
    ADDRESSES("java.net.Inet4AddressImpl", "java.net.Inet6AddressImpl"),
    DNS_CACHE("sun.net.InetAddressCachePolicy"),
    PROXIES("sun.net.spi.DefaultProxySelector"),
    TLS("sun.security.ssl.SSLContextImpl");

    private final List<String> classes;

    Part(String... classes) {
      this.classes = Arrays.asList(classes);
    }
  }

  private static final List<String> PERMISSION_OPTIONS =
      Arrays.asList("jdk.io.permissionsUseCanonicalPath", "jdk.includeInExceptions");

  /** A class of its own, so that the management API is first used after {@link #prepare}. */
  private static final class JvmStart {
    static final long NANOS = System.nanoTime() - uptimeNanos();
  }

  private final long graceNanos;
  private final Instrumentation instrumentation;

  /** Without the instrumentation, only the end of the grace period frees a part. */
  public Startup(long graceNanos, Instrumentation instrumentation) {
    this.graceNanos = graceNanos;
    this.instrumentation = instrumentation;
  }

  /**
   * Comes before all else. From JDK 9 to 23, reading a resource and the management API each make a
   * file permission. The first one looks its options up in the security properties, which would fix
   * {@code java.security.properties}. So for that moment they are system properties, and off as by
   * default.
   */
  public static void prepare() {
    if (!System.getProperty("java.specification.version").matches("9|1\\d|2[0-3]")) {
      return;
    }
    List<String> lent = new ArrayList<>(PERMISSION_OPTIONS);
    lent.removeIf(name -> System.getProperties().putIfAbsent(name, "false") != null);
    try {
      new FilePermission("<<ALL FILES>>", "read");
    } finally {
      lent.forEach(System::clearProperty);
    }
  }

  private static long uptimeNanos() {
    try {
      return TimeUnit.MILLISECONDS.toNanos(ManagementFactory.getRuntimeMXBean().getUptime());
    } catch (LinkageError noManagementModule) {
      return 0;
    }
  }

  public boolean isOver() {
    return System.nanoTime() - JvmStart.NANOS >= graceNanos;
  }

  /** Whether the agent may now use all of these parts. */
  public boolean allows(Set<Part> parts) {
    if (isOver()) {
      return true;
    }
    if (instrumentation == null) {
      return false;
    }
    Set<Part> unused = EnumSet.copyOf(parts);
    for (Class<?> loaded : instrumentation.getInitiatedClasses(null)) {
      unused.removeIf(part -> part.classes.contains(loaded.getName()));
    }
    return unused.isEmpty();
  }
}
