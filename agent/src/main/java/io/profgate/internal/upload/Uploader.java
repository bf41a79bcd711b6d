package io.profgate.internal.upload;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Threads;
import io.profgate.internal.settings.Setting;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** A queue of chunks, bounded in bytes, and the thread that sends them in order with backoff. */
public final class Uploader {
  private static final long FIRST_BACKOFF_NANOS = 500_000_000;
  private static final long MAX_BACKOFF_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final long READY_POLL_NANOS = 200_000_000;
  private static final long ABORT_GRACE_NANOS = 200_000_000;

  private final Deque<Payload> queue = new ArrayDeque<>();
  private final Thread thread = Threads.daemon("upload", this::run);

  // All guarded by this.
  private Sender sender;
  private Sender sending;
  private Payload inFlight;
  private long capacityBytes;
  private int maxAttempts;
  private long queuedBytes;
  private long notBeforeNanos = System.nanoTime();
  private int attempts;
  private int failuresInARow;
  private String complaint;
  private boolean overflowed;
  private long droppedInOutage;
  private boolean closing;

  /** Sets the destination, also for what is queued. The first call starts the thread. */
  public synchronized void configure(Sender newSender, long capacity, int attemptLimit) {
    if (sender == null) {
      thread.start();
    }
    sender = newSender;
    capacityBytes = capacity;
    maxAttempts = attemptLimit;
    notBeforeNanos = System.nanoTime();
    notifyAll();
  }

  /** Queues a chunk, dropping the oldest to make room. The newest is always kept. */
  public void offer(Payload payload) {
    boolean firstOverflow;
    synchronized (this) {
      boolean before = overflowed;
      queue.add(payload);
      queuedBytes += payload.gzip.length;
      while (queuedBytes > capacityBytes && queue.size() > 1) {
        // The one in flight may yet arrive, so it is counted once its attempt has failed.
        if (removeHead() != inFlight) {
          countDrop();
        }
        overflowed = true;
      }
      firstOverflow = overflowed && !before;
      notifyAll();
    }
    if (firstOverflow) {
      Log.warn(
          "the upload queue is full, so the oldest chunks are dropped; "
              + Setting.UPLOAD_QUEUE_SIZE
              + " sets its size");
    }
  }

  /** Ends an attempt that is stuck in a write, for which sockets have no timeout. */
  public void watch() {
    abort(false);
  }

  /** Gives what is queued one more attempt, until the deadline, and ends the thread. */
  public void close(long deadlineNanos) {
    synchronized (this) {
      closing = true;
      notifyAll();
    }
    Threads.join(thread, deadlineNanos);
    synchronized (this) {
      while (!queue.isEmpty()) {
        if (removeHead() != inFlight) {
          countDrop();
        }
      }
    }
    abort(true);
    thread.interrupt();
    Threads.join(thread, System.nanoTime() + ABORT_GRACE_NANOS);
  }

  private void abort(boolean now) {
    Sender busy;
    synchronized (this) {
      busy = sending;
    }
    if (busy != null) {
      busy.abort(now);
    }
  }

  private void run() {
    while (takeNext()) {
      Throwable failure = null;
      try {
        sending.send(inFlight);
      } catch (Throwable e) {
        failure = e;
      }
      String destination = sending.destination();
      Runnable report = failure == null ? succeeded(destination) : failed(destination, failure);
      // Outside the lock: standard error can block.
      report.run();
    }
  }

  private synchronized boolean takeNext() {
    try {
      for (long wait = nanosToWait(); wait > 0; wait = nanosToWait()) {
        TimeUnit.NANOSECONDS.timedWait(this, wait);
      }
    } catch (InterruptedException e) {
      Log.debug("the upload thread was interrupted");
      return takeNext();
    }
    inFlight = queue.peek();
    sending = sender;
    return inFlight != null;
  }

  private long nanosToWait() {
    if (closing) {
      return 0;
    }
    if (queue.isEmpty()) {
      return MAX_BACKOFF_NANOS;
    }
    return sender.isReady() ? notBeforeNanos - System.nanoTime() : READY_POLL_NANOS;
  }

  private synchronized Runnable succeeded(String destination) {
    if (queue.peek() == inFlight) {
      removeHead();
    }
    Counter.CHUNKS_SENT.add(1);
    inFlight = null;
    failuresInARow = 0;
    if (complaint == null && (!overflowed || !queue.isEmpty())) {
      return () -> Log.debug("sent a chunk to " + destination);
    }
    String message =
        "uploads to " + destination + " work again; " + droppedInOutage + " chunks were dropped";
    complaint = null;
    overflowed = false;
    droppedInOutage = 0;
    return () -> Log.info(message);
  }

  private synchronized Runnable failed(String destination, Throwable failure) {
    Counter.UPLOADS_FAILED.add(1);
    Refusal refusal = failure instanceof Refusal ? (Refusal) failure : null;
    boolean retryable = refusal != null ? refusal.retryable : failure instanceof IOException;
    boolean queued = queue.peek() == inFlight;
    inFlight = null;
    if (!queued) {
      countDrop();
    } else if (!retryable || ++attempts == maxAttempts) {
      removeHead();
      countDrop();
    }
    while (closing && retryable && !queue.isEmpty()) {
      removeHead();
      countDrop();
    }
    if (retryable) {
      notBeforeNanos =
          System.nanoTime()
              + backoffNanos(++failuresInARow, refusal == null ? 0 : refusal.retryAfterNanos);
    }

    String kind = retryable ? "unavailable" : "refused";
    boolean repeat = kind.equals(complaint);
    complaint = kind;
    String message =
        "cannot upload to "
            + destination
            + ": "
            + (refusal != null ? refusal.getMessage() : Log.describe(failure))
            + (retryable
                ? "; profiling goes on, and uploads are retried"
                : "; such chunks are dropped");
    return repeat ? () -> Log.debug(message) : () -> Log.warn(message);
  }

  /**
   * At least what the server asked for, plus a random share, so that a fleet does not return at
   * once.
   */
  static long backoffNanos(int failures, long retryAfterNanos) {
    long ceiling = Math.min(FIRST_BACKOFF_NANOS << Math.min(failures - 1, 16), MAX_BACKOFF_NANOS);
    return Math.max(retryAfterNanos, ceiling / 2)
        + ThreadLocalRandom.current().nextLong(ceiling / 2);
  }

  private Payload removeHead() {
    Payload head = queue.remove();
    queuedBytes -= head.gzip.length;
    attempts = 0;
    return head;
  }

  private void countDrop() {
    Counter.CHUNKS_DROPPED.add(1);
    droppedInOutage++;
  }
}
