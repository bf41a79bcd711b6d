package io.profgate.internal.jfr;

/** A {@code profgate.Holdup} event: what kept a thread from going on. Threads are Java's IDs. */
public final class Holdup {
  static final String EVENT = "profgate.Holdup";

  public final long start;
  public final long otherThreadId;
  public long end;

  final String kind;
  final long threadId;
  final long cpuNanos;
  int blockerId;

  private Holdup(
      String kind, long threadId, long otherThreadId, long start, long end, long cpuNanos) {
    this.kind = kind;
    this.threadId = threadId;
    this.otherThreadId = otherThreadId;
    this.start = start;
    this.end = end;
    this.cpuNanos = cpuNanos;
  }

  /** It waited for a lock. The owner is 0 if the JVM does not know it. */
  public static Holdup byOwner(long threadId, long ownerId, long start) {
    return new Holdup("owner", threadId, ownerId, start, start, 0);
  }

  /** It was parked on the object with this identity hash, until the other thread woke it. */
  public static Holdup byWaker(long threadId, long wakerId, long start, long end, int blockerId) {
    Holdup holdup = new Holdup("waker", threadId, wakerId, start, end, 0);
    holdup.blockerId = blockerId;
    return holdup;
  }

  /** It was runnable at both ends, and used only so much CPU time. */
  public static Holdup byCores(long threadId, long start, long end, long cpuNanos) {
    return new Holdup("cores", threadId, 0, start, end, cpuNanos);
  }

  /** The whole JVM was stopped by its CPU limit. */
  public static Holdup byThrottling(long start, long end) {
    return new Holdup("throttling", 0, 0, start, end, 0);
  }
}
