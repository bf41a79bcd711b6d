package io.profgate.internal.session;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Threads;
import io.profgate.internal.jfr.Output;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.function.Consumer;

/** Calls the application's listeners on a thread of their own, so a slow one delays no cut. */
final class ListenerThread {
  private static final int MAX_WAITING_CHUNKS = 4;

  private final Collection<Consumer<byte[]>> listeners;
  private final BlockingQueue<Runnable> waiting = new ArrayBlockingQueue<>(MAX_WAITING_CHUNKS + 1);
  private Thread thread;
  private volatile boolean closed;

  ListenerThread(Collection<Consumer<byte[]>> listeners) {
    this.listeners = listeners;
  }

  /** Costs nothing while nobody listens. */
  void offer(Output chunk) {
    if (listeners.isEmpty()) {
      return;
    }
    if (thread == null) {
      thread = Threads.daemon("listener", this::run);
      thread.start();
    }
    if (waiting.size() >= MAX_WAITING_CHUNKS && waiting.poll() != null) {
      Counter.RESULTS_DROPPED.add(1);
      Log.warnOnce(
          "slow listener",
          "a listener is slower than the periods, so it misses the oldest results");
    }
    byte[] bytes = chunk.toBytes();
    List<Consumer<byte[]>> audience = new ArrayList<>(listeners);
    waiting.add(() -> audience.forEach(listener -> deliver(listener, bytes)));
  }

  void close(long deadlineNanos) {
    if (thread != null) {
      waiting.add(() -> closed = true);
      Threads.join(thread, deadlineNanos);
      closed = true;
      thread.interrupt();
    }
  }

  private void run() {
    while (!closed) {
      try {
        waiting.take().run();
      } catch (InterruptedException e) {
        Log.debug("the listener thread was interrupted");
      }
    }
  }

  private static void deliver(Consumer<byte[]> listener, byte[] chunk) {
    try {
      listener.accept(chunk);
    } catch (Throwable e) {
      Log.failure("give results to a listener", e);
    }
  }
}
