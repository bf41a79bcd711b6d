package io.profgate.internal.base;

import java.util.concurrent.TimeUnit;

/** Makes the agent's threads. */
public final class Threads {
  private Threads() {}

  /** An unstarted daemon thread that pins none of the application's class loaders. */
  public static Thread daemon(String role, Runnable body) {
    Thread thread = new Thread(body, "profgate-" + role);
    thread.setDaemon(true);
    thread.setContextClassLoader(Threads.class.getClassLoader());
    thread.setUncaughtExceptionHandler(
        (dead, cause) -> Log.failure("run " + dead.getName(), cause));
    return thread;
  }

  /** Whether the shutdown hooks have begun. */
  public static boolean isJvmExiting() {
    try {
      Runtime.getRuntime().removeShutdownHook(Thread.currentThread());
      return false;
    } catch (IllegalStateException e) {
      return true;
    }
  }

  /** Waits for a thread's end, at most until a {@link System#nanoTime} deadline. */
  public static void join(Thread thread, long deadlineNanos) {
    if (thread == Thread.currentThread()) {
      return;
    }
    try {
      TimeUnit.NANOSECONDS.timedJoin(thread, deadlineNanos - System.nanoTime());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
