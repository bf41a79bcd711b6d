package io.profgate.internal.waits;

import io.profgate.internal.base.Counter;
import io.profgate.internal.labels.VirtualSamples;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * The application's side of the JDK's hooks. It takes no lock, never parks and loads no class: a
 * carrier that waited for one of its own virtual threads would wait for ever. A park costs three
 * reads of the clock and allocates nothing, unless a sample fell into the mount before it.
 */
final class ThreadEvents implements VirtualSamples {
  private static final int MAX_CARRIERS = 1 << VirtualSlots.CARRIER_BITS;
  private static final int MAX_MOUNTS = 65_536;
  private static final int PLATFORM_WATCH_SLOTS = 4096;

  final Watches watches;

  /** Null where virtual threads are not followed. */
  final VirtualSlots slots;

  /** Counts the sampler's turns. */
  volatile int turn;

  private final Supplier<ByteBuffer> lastSampleTimes;
  private final ThreadLocal<CarrierLog> ownCarrier = new ThreadLocal<>();
  private final AtomicReferenceArray<CarrierLog> carriers =
      new AtomicReferenceArray<>(MAX_CARRIERS);
  private final AtomicInteger carrierEnd = new AtomicInteger();
  private final Queue<Mount> mounts = new ConcurrentLinkedQueue<>();
  private final AtomicInteger mountCount = new AtomicInteger();

  ThreadEvents(boolean followsVirtualThreads, Supplier<ByteBuffer> lastSampleTimes) {
    this.lastSampleTimes = lastSampleTimes;
    slots = followsVirtualThreads ? new VirtualSlots() : null;
    watches = new Watches(followsVirtualThreads ? VirtualSlots.SLOTS : PLATFORM_WATCH_SLOTS);
  }

  /** Takes every path of the hooks once, which loads and links all that they use. */
  void rehearse() {
    Thread self = Thread.currentThread();
    Wait wait = new Wait(self, System.nanoTime());
    watches.add(wait);
    for (int event = JdkHooks.UNPARK; event <= JdkHooks.TIMEOUT; event++) {
      accept(self, event);
    }
    watches.remove(wait);
    keep(new Mount(self, self, 0, 0, false, null));
    takeMounts();
    ownCarrier.remove();
    carriers.set(0, null);
  }

  /** The event is one of {@link JdkHooks}. */
  void accept(Thread thread, int event) {
    try {
      if (event == JdkHooks.UNPARK) {
        unpark(thread);
      } else if (slots == null) {
        return;
      } else if (event == JdkHooks.READY) {
        slots.ready(Wait.idOf(thread), System.nanoTime());
      } else if (event == JdkHooks.MOUNT) {
        mount(thread);
      } else if (event >= JdkHooks.TIMEOUT) {
        slots.timeOut(Wait.idOf(thread), event - JdkHooks.TIMEOUT);
      } else {
        unmount(thread, event == JdkHooks.END);
      }
    } catch (Throwable e) {
      // Logging would take a lock.
      Counter.ERRORS.add(1);
    }
  }

  private void unpark(Thread thread) {
    Wait wait = watches.of(thread);
    if (wait != null
        && wait.waker == null
        && !wait.isOver()
        && wait.isParkedOn(LockSupport.getBlocker(thread))) {
      wait.wokenAt = System.nanoTime();
      wait.waker = Thread.currentThread();
    }
  }

  private void mount(Thread thread) {
    CarrierLog carrier = carrier();
    if (carrier == null) {
      return;
    }
    long id = Wait.idOf(thread);
    long now = System.nanoTime();
    boolean wasParked = slots.mount(id, carrier.number);
    Wait wait = watches.of(thread);
    if (wait != null) {
      wait.ready = slots.readySince(id);
      wait.end = now | 1;
    }
    carrier.mount(thread, now, wasParked, wait);
  }

  private void unmount(Thread thread, boolean hasEnded) {
    CarrierLog carrier = carrier();
    if (carrier == null) {
      return;
    }
    long id = Wait.idOf(thread);
    long now = System.nanoTime();
    Mount sampled = carrier.sampledMount(thread, now);
    if (sampled != null) {
      slots.sampled(id, now);
      keep(sampled);
    }
    // After the mount is kept, so that a cut finds it in one place or the other.
    carrier.unmount();
    if (!hasEnded) {
      carrier.parks++;
      if (slots.unmount(id, now, turn)) {
        carrier.list(thread);
      }
    }
  }

  private void keep(Mount mount) {
    if (mountCount.incrementAndGet() <= MAX_MOUNTS) {
      mounts.add(mount);
    } else {
      mountCount.decrementAndGet();
      Counter.WAITS_DROPPED.add(1);
    }
  }

  /** The calling thread's log, or null if there are too many carriers. */
  private CarrierLog carrier() {
    CarrierLog own = ownCarrier.get();
    for (int number = 0; own == null && number < MAX_CARRIERS; number++) {
      if (carriers.get(number) == null) {
        own = register(number);
      }
    }
    return own;
  }

  private CarrierLog register(int number) {
    CarrierLog fresh = new CarrierLog(number, lastSampleTimes.get());
    if (!carriers.compareAndSet(number, null, fresh)) {
      return null;
    }
    for (int end = carrierEnd.get(); end <= number; end = carrierEnd.get()) {
      carrierEnd.compareAndSet(end, number + 1);
    }
    ownCarrier.set(fresh);
    return fresh;
  }

  List<CarrierLog> carriers() {
    List<CarrierLog> known = new ArrayList<>();
    for (int number = 0; number < carrierEnd.get(); number++) {
      CarrierLog carrier = carriers.get(number);
      if (carrier != null) {
        known.add(carrier);
      }
    }
    return known;
  }

  /** Frees the number of a carrier that has ended. */
  void forget(CarrierLog carrier) {
    carriers.set(carrier.number, null);
  }

  boolean hasManyMounts() {
    return mountCount.get() > MAX_MOUNTS / 2;
  }

  /** The sampled mounts that have ended since the last call. */
  List<Mount> takeMounts() {
    List<Mount> ended = new ArrayList<>();
    for (Mount mount = mounts.poll(); mount != null; mount = mounts.poll()) {
      ended.add(mount);
    }
    mountCount.addAndGet(-ended.size());
    return ended;
  }

  @Override
  public long lastSample(long threadId) {
    int number = slots.carrierOf(threadId);
    CarrierLog carrier = number < 0 ? null : carriers.get(number);
    if (carrier == null || !carrier.runsCaller()) {
      return Long.MAX_VALUE;
    }
    return Math.max(slots.lastSample(threadId), carrier.lastSample());
  }

  @Override
  public void addLabelled(long threadId, int change) {
    slots.addLabelled(threadId, change);
  }
}
