package io.profgate.internal.waits;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.Consumer;

/** What one carrier runs, and which threads it has left parked. Only that carrier writes. */
final class CarrierLog {
  /** For one turn of the sampler: 200,000 different threads a second. */
  static final int RING_SIZE = 4096;

  private static final AtomicReferenceFieldUpdater<CarrierLog, Thread> MOUNTED =
      AtomicReferenceFieldUpdater.newUpdater(CarrierLog.class, Thread.class, "mounted");
  private static final AtomicLongFieldUpdater<CarrierLog> MOUNTED_AT =
      AtomicLongFieldUpdater.newUpdater(CarrierLog.class, "mountedAt");
  private static final AtomicIntegerFieldUpdater<CarrierLog> LISTED =
      AtomicIntegerFieldUpdater.newUpdater(CarrierLog.class, "listed");

  final Thread thread = Thread.currentThread();
  final int number;

  /** async-profiler frees this when the carrier ends, so no other OS thread may read it. */
  private final ByteBuffer lastSampleTime;

  private final Thread[] ring = new Thread[RING_SIZE];
  private volatile int listed;
  private volatile int taken;
  private volatile Thread mounted;
  private volatile long mountedAt;

  /** Whether the mounted thread has been parked before, and that wait if it was watched. */
  private boolean isResumed;

  private Wait resumed;

  // The sampler reads these with no order, since it needs only their rough rate.
  int parks;
  int unlisted;

  /** The sampler's own: whether it had ended when the last chunk was written. */
  boolean hadEnded;

  CarrierLog(int number, ByteBuffer lastSampleTime) {
    this.number = number;
    this.lastSampleTime = lastSampleTime;
  }

  void mount(Thread virtual, long now, boolean wasParked, Wait ended) {
    isResumed = wasParked;
    resumed = ended;
    MOUNTED_AT.lazySet(this, now);
    MOUNTED.lazySet(this, virtual);
  }

  /** The mount that ends now, if a sample fell into it. */
  Mount sampledMount(Thread virtual, long now) {
    return mounted == virtual && lastSample() >= mountedAt ? mountUntil(virtual, now) : null;
  }

  void unmount() {
    MOUNTED.lazySet(this, null);
  }

  boolean runsCaller() {
    return mounted == Thread.currentThread();
  }

  /** On this carrier, or on the virtual thread that it runs. */
  long lastSample() {
    return lastSampleTime == null ? Long.MAX_VALUE : lastSampleTime.getLong(0);
  }

  /** The mount under way, or null. On any thread. */
  Mount current(long now) {
    long since = mountedAt;
    Thread virtual = mounted;
    Mount mount = virtual == null ? null : mountUntil(virtual, now);
    return mounted == virtual && mountedAt == since ? mount : null;
  }

  private Mount mountUntil(Thread virtual, long end) {
    return new Mount(thread, virtual, mountedAt, end, isResumed, resumed);
  }

  void list(Thread parked) {
    int next = listed;
    if (next - taken == RING_SIZE) {
      unlisted++;
      return;
    }
    ring[next & RING_SIZE - 1] = parked;
    LISTED.lazySet(this, next + 1);
  }

  /** On the sampler's thread. */
  void takeListed(Consumer<Thread> reader) {
    int end = listed;
    for (int at = taken; at != end; at++) {
      Thread parked = ring[at & RING_SIZE - 1];
      ring[at & RING_SIZE - 1] = null;
      reader.accept(parked);
    }
    taken = end;
  }
}
