package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.LongAdder;

/**
 * Virtual threads that hand a turn round, with a little work between their parks. The arguments are
 * the steps of that work, and the size of a crowd that stays parked. Each line that it reads makes
 * it print its parks so far, and the nanoseconds of CPU that the agent's threads have used.
 */
public final class Parking {
  private static final int RINGS = 16;
  private static final int THREADS_IN_A_RING = 16;
  private static final LongAdder PARKS = new LongAdder();
  private static volatile long result;

  private Parking() {}

  public static void main(String[] arguments) throws Exception {
    int steps = Integer.parseInt(arguments[0]);
    Executor threads =
        (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    Semaphore never = new Semaphore(0);
    CountDownLatch crowd = new CountDownLatch(Integer.parseInt(arguments[1]));
    for (long left = crowd.getCount(); left > 0; left--) {
      threads.execute(
          () -> {
            crowd.countDown();
            never.acquireUninterruptibly();
          });
    }
    crowd.await();
    for (int ring = 0; steps > 0 && ring < RINGS; ring++) {
      startRing(threads, steps);
    }
    while (System.in.read() >= 0) {
      System.out.println(PARKS.sum() + " " + agentNanos());
    }
  }

  private static void startRing(Executor threads, int steps) {
    Semaphore first = new Semaphore(1);
    Semaphore turn = first;
    for (int i = 1; i <= THREADS_IN_A_RING; i++) {
      Semaphore own = turn;
      Semaphore next = i == THREADS_IN_A_RING ? first : new Semaphore(0);
      threads.execute(() -> takeTurns(own, next, steps));
      turn = next;
    }
  }

  private static void takeTurns(Semaphore own, Semaphore next, int steps) {
    for (long state = 1; ; result = state) {
      own.acquireUninterruptibly();
      for (int step = 0; step < steps; step++) {
        state ^= state << 13;
        state ^= state >>> 7;
        state ^= state << 17;
      }
      PARKS.increment();
      next.release();
    }
  }

  private static long agentNanos() throws IOException {
    long nanos = 0;
    try (var tasks = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
      for (Path task : tasks) {
        if (Files.readString(task.resolve("comm")).startsWith("profgate-")) {
          nanos += Long.parseLong(Files.readString(task.resolve("schedstat")).split(" ")[0]);
        }
      }
    }
    return nanos;
  }
}
