import io.profgate.Profgate;
import io.profgate.Results;
import io.profgate.ThreadResults;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/**
 * Interrupts a job that allocates too much, with no gateway.
 *
 * <pre>java -cp build/profgate-agent.jar agent/examples/AllocationGuard.java</pre>
 */
@SuppressWarnings("deprecation") // threadId() needs Java 19.
public final class AllocationGuard {
  private static final long LIMIT_BYTES = 100L << 20;
  private static volatile byte[] scratch;

  private final Map<Long, Thread> jobs = new ConcurrentHashMap<>();
  private final Map<Long, Long> allocated = new ConcurrentHashMap<>();

  public static void main(String[] arguments) throws InterruptedException {
    AllocationGuard guard = new AllocationGuard();
    Profgate.addListener(guard::check);
    Profgate.builder()
        .endpoint("none")
        .events("alloc")
        .uploadInterval(Duration.ofSeconds(1))
        .start();

    Thread modest = guard.start("modest", 100);
    guard.start("greedy", 500_000).join();
    System.out.println("modest is still running: " + modest.isAlive());
    modest.interrupt();
  }

  private Thread start(String name, int bytesAtOnce) {
    Thread job =
        new Thread(
            () -> {
              while (!Thread.currentThread().isInterrupted()) {
                scratch = new byte[bytesAtOnce];
                LockSupport.parkNanos(1_000_000);
              }
            },
            name);
    jobs.put(job.getId(), job);
    job.start();
    return job;
  }

  private void check(Results results) {
    for (ThreadResults thread : results.threads()) {
      Thread job = jobs.get(thread.id());
      if (job != null
          && allocated.merge(thread.id(), thread.totals().allocatedBytes(), Long::sum)
              > LIMIT_BYTES) {
        System.out.println(
            "interrupting "
                + job.getName()
                + " after "
                + (allocated.remove(thread.id()) >> 20)
                + " MB");
        jobs.remove(thread.id()).interrupt();
      }
    }
  }
}
