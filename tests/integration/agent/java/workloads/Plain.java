package workloads;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.TimeZone;
import java.util.concurrent.locks.LockSupport;
import java.util.logging.LogManager;

/** Applications that know nothing of the agent. The first argument names one. */
public final class Plain {
  private static final List<byte[]> KEPT = new ArrayList<>();

  private Plain() {}

  /** What an application server installs. */
  public static final class OwnLogManager extends LogManager {}

  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    Plain.class.getDeclaredMethod(arguments[0]).invoke(null);
  }

  static void busy() throws InterruptedException {
    while (!Work.isOver()) {
      Work.runFor(0, 20);
      Work.garbage = new byte[1 << 20];
      Thread.sleep(20);
    }
  }

  /** Allocates 16 MB in small arrays at each step, and prints the bytes in all. */
  static void churn() throws InterruptedException {
    long bytes = 0;
    while (!Work.isOver()) {
      for (int i = 0; i < 4096; i++) {
        Work.garbage = new byte[4096];
        bytes += 4096;
      }
      Thread.sleep(20);
    }
    System.out.println("allocated " + bytes);
  }

  static void idle() throws InterruptedException {
    while (!Work.isOver()) {
      Thread.sleep(20);
    }
  }

  static void retain() throws InterruptedException {
    while (!Work.isOver()) {
      KEPT.add(new byte[KEPT.size() < 400 ? 100_000 : 0]);
      Work.garbage = ByteBuffer.allocateDirect(100_000);
      Thread.sleep(10);
    }
  }

  /** Prints the wall-clock bounds of each collection that it asks for. */
  static void collect() throws InterruptedException {
    while (!Work.isOver()) {
      long before = System.currentTimeMillis();
      System.gc();
      System.out.println("gc " + before + " " + System.currentTimeMillis());
      Thread.sleep(300);
    }
  }

  static void gatherCrowd() {
    for (int i = 0; i < 1000; i++) {
      Thread thread = new Thread(Plain::waitInCrowd);
      thread.setDaemon(true);
      thread.start();
    }
    System.out.println("crowded");
  }

  private static void waitInCrowd() {
    while (true) {
      LockSupport.park();
    }
  }

  static void exitSoon() throws InterruptedException {
    idle();
    Work.runFor(0, Long.getLong("millis"));
    if (Boolean.getBoolean("exit")) {
      System.exit(0);
    }
  }

  static void timeZone() {
    Work.runFor(0, 1000);
    System.setProperty("user.timezone", "Asia/Tokyo");
    System.out.println("zone " + TimeZone.getDefault().getID());
  }

  static void logManager() throws InterruptedException {
    busy();
    System.setProperty("java.util.logging.manager", OwnLogManager.class.getName());
    System.out.println("manager " + LogManager.getLogManager().getClass().getSimpleName());
  }
}
