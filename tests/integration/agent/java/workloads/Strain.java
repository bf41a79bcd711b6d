package workloads;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import jdk.jfr.Recording;

/** Applications that are hard on a profiler. The first argument names one. */
public final class Strain {
  private static final int CLASSES_IN_A_ROUND = 8000;

  private Strain() {}

  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    Strain.class.getDeclaredMethod(arguments[0]).invoke(null);
  }

  /** Every sample has a stack of its own, of 2,000 frames. */
  static void deepStacks() {
    Random turns = new Random(1);
    while (!Work.isOver()) {
      descend(turns, 2000);
    }
  }

  private static void descend(Random turns, int depth) {
    if (depth == 0) {
      Work.runFor(0, 1);
      Work.garbage = new byte[1 << 20];
    } else if (turns.nextBoolean()) {
      descend(turns, depth - 1);
    } else {
      descend(turns, depth - 1);
    }
  }

  /** Works in method 0, then in method 1 under a recording of its own, then in method 2. */
  static void ownRecording() throws Exception {
    workUntil(0, "begin");
    try (Recording own = new Recording()) {
      own.setToDisk(Boolean.getBoolean("disk"));
      own.start();
      workUntil(1, "end");
    }
    workUntil(2, "stop");
  }

  private static void workUntil(int method, String file) throws InterruptedException {
    while (!new File(file).exists()) {
      Work.runFor(method, 20);
      Thread.sleep(20);
    }
  }

  /** Runs a round of short-lived classes for each file "round-N", and works in method 0 between. */
  static void generateClasses() throws Exception {
    byte[] template = classFile();
    for (int round = 1; !Work.isOver(); round++) {
      while (!new File("round-" + round).exists() && !Work.isOver()) {
        Work.runFor(0, 10);
        Work.garbage = new byte[1 << 20];
        Thread.sleep(20);
      }
      for (int i = 1; i <= CLASSES_IN_A_ROUND && !Work.isOver(); i++) {
        generate(template, round * CLASSES_IN_A_ROUND + i);
        if (i % 2000 == 0) {
          System.gc();
        }
      }
      System.out.println("round " + round);
    }
  }

  /** Generates classes until the profiler must give up on them, and then works in new ones. */
  static void workInGeneratedClasses() throws Exception {
    byte[] template = classFile();
    for (int i = 1; !Work.isOver(); i++) {
      Runnable script = generate(template, i % 1_000_000);
      if (new File("work").exists()) {
        script.run();
      } else if (i % 2000 == 0) {
        System.gc();
      }
    }
  }

  private static byte[] classFile() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (InputStream in = Strain.class.getResourceAsStream("/generated/Script000000.class")) {
      for (int next = in.read(); next >= 0; next = in.read()) {
        bytes.write(next);
      }
    }
    return bytes.toByteArray();
  }

  private static Runnable generate(byte[] template, int number) throws Exception {
    String name = "Script" + String.valueOf(1_000_000 + number).substring(1);
    String text = new String(template, StandardCharsets.ISO_8859_1).replace("Script000000", name);
    Class<?> script = new Loader().define(text.getBytes(StandardCharsets.ISO_8859_1));
    return (Runnable) script.getConstructor().newInstance();
  }

  private static final class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }
}
