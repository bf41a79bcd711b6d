package io.profgate.internal.waits;

import io.profgate.internal.jfr.Holdup;
import java.lang.management.ThreadInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.AbstractOwnableSynchronizer;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * Finds who holds up the platform threads that are in a span. The JVM knows a lock's owner, and
 * tells it with no safepoint. A pool has no owner, and a short hold is over before it is asked, so
 * whoever wakes the thread counts too.
 */
final class HolderSampler {
  /** Each takes some microseconds. Past this, a turn asks about a random choice. */
  private static final int MAX_OWNER_QUERIES = 64;

  private final ThreadEvents events;
  private final Consumer<Holdup> out;
  private Map<Thread, Wait> parked = new HashMap<>();
  private Map<Long, Holdup> owned = new HashMap<>();

  HolderSampler(ThreadEvents events, Consumer<Holdup> out) {
    this.events = events;
    this.out = out;
  }

  void turn(List<Thread> waiting, long now, long gapNanos) {
    if (waiting.isEmpty() && parked.isEmpty() && owned.isEmpty()) {
      return;
    }
    long since = now - gapNanos / 2;
    Map<Thread, Wait> stillParked = new HashMap<>();
    List<Thread> atLocks = new ArrayList<>();
    for (Thread thread : waiting) {
      Object blocker = LockSupport.getBlocker(thread);
      if (blocker == null ? thread.getState() == Thread.State.BLOCKED : hasOwner(blocker)) {
        atLocks.add(thread);
      }
      if (blocker != null && Wait.mayHaveHolder(blocker.getClass().getName())) {
        stillParked.put(thread, keepWatching(thread, blocker, since));
      }
    }
    parked.values().forEach(this::stopWatching);
    parked = stillParked;
    findOwners(atLocks, since, now);
  }

  /** Of a lock that readers hold, the JVM gives no owner. */
  private static boolean hasOwner(Object blocker) {
    return blocker instanceof AbstractOwnableSynchronizer
        && blocker.getClass().getName().contains("Reentrant");
  }

  private Wait keepWatching(Thread thread, Object blocker, long since) {
    Wait wait = parked.get(thread);
    if (wait != null && wait.waker == null && wait.isParkedOn(blocker)) {
      return parked.remove(thread);
    }
    wait = new Wait(thread, since);
    wait.setBlocker(blocker);
    events.watches.add(wait);
    return wait;
  }

  private void stopWatching(Wait wait) {
    events.watches.remove(wait);
    if (wait.waker != null) {
      out.accept(wait.holdup());
    }
  }

  private void findOwners(List<Thread> waiters, long since, long now) {
    if (waiters.size() > MAX_OWNER_QUERIES) {
      Collections.shuffle(waiters);
    }
    long[] ids = new long[Math.min(waiters.size(), MAX_OWNER_QUERIES)];
    for (int i = 0; i < ids.length; i++) {
      ids[i] = Wait.idOf(waiters.get(i));
    }
    Map<Long, Holdup> stillOwned = new HashMap<>();
    for (ThreadInfo info : ids.length == 0 ? new ThreadInfo[0] : query(ids)) {
      if (info == null || info.getLockInfo() == null) {
        continue;
      }
      long owner = threadOn(Math.max(0, info.getLockOwnerId()), now);
      Holdup holdup = owned.get(info.getThreadId());
      if (holdup != null && holdup.otherThreadId == owner) {
        owned.remove(info.getThreadId());
      } else {
        holdup = Holdup.byOwner(info.getThreadId(), owner, since);
      }
      holdup.end = now;
      stillOwned.put(info.getThreadId(), holdup);
    }
    flush();
    owned = stillOwned;
  }

  private static ThreadInfo[] query(long[] ids) {
    return Management.THREADS.getThreadInfo(ids, 0);
  }

  /** Before Java 24, the JVM names the carrier of a virtual thread that owns a monitor. */
  private long threadOn(long id, long now) {
    for (CarrierLog carrier : events.carriers()) {
      Mount mount = Wait.idOf(carrier.thread) == id ? carrier.current(now) : null;
      if (mount != null) {
        return Wait.idOf(mount.thread);
      }
    }
    return id;
  }

  /** Gives out the waits for owners that are still under way. */
  void flush() {
    owned.values().forEach(out);
    owned.clear();
  }
}
