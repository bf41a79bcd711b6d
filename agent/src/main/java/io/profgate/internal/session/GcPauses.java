package io.profgate.internal.session;

import com.sun.management.GarbageCollectionNotificationInfo;
import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.ChunkEditor;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.LongUnaryOperator;
import javax.management.ListenerNotFoundException;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.NotificationListener;
import javax.management.openmbean.CompositeData;

/** Collects stop-the-world pauses from the collectors' notifications, to the millisecond. */
final class GcPauses implements NotificationListener {
  private static final int MAX_PAUSES = 8192;
  private static final long SETTLED_MILLIS = 120_000;

  private static final class Pause {
    final String name;
    final String cause;
    final long startMillis;
    final long endMillis;
    final long heardNanos;

    Pause(GarbageCollectionNotificationInfo info, long heardNanos) {
      name = info.getGcName();
      cause = info.getGcCause();
      this.heardNanos = heardNanos;
      startMillis = info.getGcInfo().getStartTime();
      endMillis = info.getGcInfo().getEndTime();
    }
  }

  private final BlockingQueue<Pause> heard = new LinkedBlockingQueue<>(MAX_PAUSES);
  private final List<NotificationEmitter> emitters = new ArrayList<>();
  private long settledOriginNanos = Long.MAX_VALUE;

  void open() {
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      if (collector instanceof NotificationEmitter && reportsPauses(collector.getName())) {
        emitters.add((NotificationEmitter) collector);
        ((NotificationEmitter) collector).addNotificationListener(this, null, null);
      }
    }
  }

  /** The others report whole cycles, most of which runs beside the application. */
  static boolean reportsPauses(String collector) {
    return !collector.endsWith("Cycles")
        && !collector.equals("ZGC")
        && !collector.equals("ConcurrentMarkSweep");
  }

  void close() {
    for (NotificationEmitter emitter : emitters) {
      try {
        emitter.removeNotificationListener(this);
      } catch (ListenerNotFoundException e) {
        Log.debug("a GC listener was already gone");
      }
    }
  }

  @Override
  public void handleNotification(Notification notification, Object unused) {
    long now = System.nanoTime();
    try {
      if (notification
              .getType()
              .equals(GarbageCollectionNotificationInfo.GARBAGE_COLLECTION_NOTIFICATION)
          && !heard.offer(
              new Pause(
                  GarbageCollectionNotificationInfo.from(
                      (CompositeData) notification.getUserData()),
                  now))) {
        Log.warnOnce(
            "many pauses",
            "a chunk holds at most " + MAX_PAUSES + " GC pauses; the rest are left out");
      }
    } catch (RuntimeException e) {
      Log.failure("read a GC notification", e);
    }
  }

  void clear() {
    heard.clear();
  }

  /**
   * A pause's times count from an origin that Java cannot read, and that moves forward once, when
   * the last agent has started. It is estimated from the promptest notification at or after each.
   */
  void writeTo(ChunkEditor.Draft draft, LongUnaryOperator toTicks) {
    List<Pause> pauses = new ArrayList<>();
    heard.drainTo(pauses);
    Collections.reverse(pauses);
    long origin = settledOriginNanos;
    for (Pause pause : pauses) {
      origin = Math.min(origin, pause.heardNanos - pause.endMillis * 1_000_000);
      if (pause.endMillis > SETTLED_MILLIS) {
        settledOriginNanos = origin;
      }
      if (pause.endMillis >= pause.startMillis) {
        draft.addGcPause(
            toTicks.applyAsLong(origin + pause.startMillis * 1_000_000),
            toTicks.applyAsLong(origin + pause.endMillis * 1_000_000),
            pause.name,
            pause.cause);
      }
    }
  }
}
