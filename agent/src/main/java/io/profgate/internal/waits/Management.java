package io.profgate.internal.waits;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Looking the bean up costs more than asking it. A JVM may lack it, so this loads at first use. */
final class Management {
  static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  private Management() {}
}
