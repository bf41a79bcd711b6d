import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.security.Security;

/** Hands its first argument to everything that a recorder writes down, and then computes. */
public final class Secretive {
  static volatile double sink;

  private Secretive() {}

  /** Lets this class be its own agent. */
  public static void premain(String options) {}

  public static void main(String[] arguments) throws Exception {
    String secret = arguments[0];
    ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
        .setVMOption("HeapDumpPath", "/changed/" + secret);
    // A string that recurs goes to the chunk's pool. One that is not Latin-1 is written as UTF-16.
    for (int i = 0; i < 4; i++) {
      new ProcessBuilder("true", "--token=" + secret).start().waitFor();
      Security.setProperty("keystore.password", secret);
      sink = new Error("no driver for jdbc:x?password=" + secret).hashCode();
      sink = new Error("\u5bc6\u7801 " + secret + i).hashCode();
    }
    for (long end = System.nanoTime() + 500_000_000L; System.nanoTime() < end; ) {
      for (int i = 0; i < 10_000; i++) {
        sink += Math.sqrt(i);
      }
    }
  }
}
