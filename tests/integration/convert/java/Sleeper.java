import one.profiler.AsyncProfiler;

/** Sleeps for five seconds under async-profiler. Arguments: the wall interval, and the file. */
public final class Sleeper {
  private Sleeper() {}

  private static void nap() throws InterruptedException {
    Thread.sleep(5000);
  }

  public static void main(String[] arguments) throws Exception {
    AsyncProfiler profiler = AsyncProfiler.getInstance();
    profiler.execute("start,jfr,event=ctimer,wall=" + arguments[0] + ",file=" + arguments[1]);
    nap();
    profiler.execute("stop");
  }
}
