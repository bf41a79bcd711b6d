import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Configuration;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Records itself while it does a little of everything that has a profile. */
public final class Busy {
  @Name("shop.Query")
  static final class Query extends Event {
    int rows;
  }

  private static final Object LOCK = new Object();
  private static final List<byte[]> KEPT = new ArrayList<>();
  private static volatile long sink;

  private Busy() {}

  private static void größe(int depth) {
    if (depth > 0) {
      größe(depth - 1);
      return;
    }
    for (int i = 0; i < 3_000_000; i++) {
      sink += i;
    }
  }

  private static void contend() {
    synchronized (LOCK) {
      LockSupport.parkNanos(LOCK, 15_000_000);
    }
  }

  private static void transfer(String path) throws Exception {
    try (FileOutputStream out = new FileOutputStream(path);
        FileInputStream in = new FileInputStream(path);
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
        Socket accepted = server.accept()) {
      out.write(7);
      client.getOutputStream().write(in.read());
      sink += accepted.getInputStream().read();
    }
  }

  private static void round(int number, String path) throws Exception {
    Query query = new Query();
    query.begin();
    Thread rival = new Thread(Busy::contend, "rival-\u65e5\u672c-" + number);
    rival.start();
    contend();
    rival.join();
    größe(number % 2 == 0 ? 3 : 100);
    for (int i = 0; i < 300; i++) {
      KEPT.add(new byte[i % 100 == 0 ? 600_000 : 4000]);
    }
    sink += new IllegalStateException().hashCode();
    transfer(path);
    query.rows = number - 3;
    query.commit();
  }

  public static void main(String[] arguments) throws Exception {
    try (Recording recording = new Recording(Configuration.getConfiguration("profile"))) {
      String[] names = {
        "JavaMonitorEnter",
        "ThreadPark",
        "SocketRead",
        "SocketWrite",
        "FileRead",
        "FileWrite",
        "JavaExceptionThrow",
        "ObjectAllocationInNewTLAB",
        "ObjectAllocationOutsideTLAB",
        "OldObjectSample",
        "CPUTimeSample"
      };
      for (String name : names) {
        recording
            .enable("jdk." + name)
            .withThreshold(Duration.ZERO)
            .withStackTrace()
            .with("throttle", "off");
      }
      recording.enable("jdk.CPUTimeSample").with("throttle", "10 ms");
      recording.start();
      for (int number = 0; number < 16; number++) {
        round(number, arguments[0] + ".scratch");
        if (number == 8) {
          // A second recording ends the chunk.
          try (Recording other = new Recording()) {
            other.start();
          }
        }
      }
      // Only an object that has outlived a collection is old.
      System.gc();
      recording.stop();
      recording.dump(Paths.get(arguments[0]));
    }
  }
}
