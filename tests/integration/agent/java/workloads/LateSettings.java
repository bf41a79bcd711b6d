package workloads;

import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.StandardProtocolFamily;
import java.nio.channels.DatagramChannel;
import java.nio.file.Files;
import java.security.Security;
import java.text.NumberFormat;
import java.util.Locale;
import java.util.TimeZone;
import java.util.concurrent.ForkJoinPool;
import java.util.logging.LogManager;
import javax.management.MBeanServerBuilder;
import javax.net.ssl.SSLContext;

/**
 * Makes settings that the JDK reads once, when the test says so, and prints what came of each. It
 * then runs until it is stopped.
 */
public final class LateSettings {
  private static volatile boolean builderUsed;

  private LateSettings() {}

  /** What an application server installs. */
  public static final class OwnBuilder extends MBeanServerBuilder {
    public OwnBuilder() {
      builderUsed = true;
    }
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments.length > 0) {
      io.profgate.Profgate.start();
    }
    System.out.println("ready");
    while (!new File("set").exists()) {
      Thread.sleep(100);
      System.out.println("tick");
    }
    set();
    report();
    System.out.println("reported");
    while (!Work.isOver()) {
      Work.runFor(0, 20);
      Thread.sleep(20);
    }
  }

  private static void set() {
    System.setProperty("user.timezone", "Asia/Tokyo");
    System.setProperty("java.security.properties", "own.security");
    System.setProperty("java.util.logging.manager", "workloads.Plain$OwnLogManager");
    System.setProperty("javax.management.builder.initial", OwnBuilder.class.getName());
    System.setProperty("java.util.concurrent.ForkJoinPool.common.parallelism", "7");
    System.setProperty("java.io.tmpdir", new File("").getAbsolutePath());
    System.setProperty("java.locale.providers", "SPI");
    System.setProperty("jdk.tls.client.protocols", "TLSv1.2");
    System.setProperty("jdk.lang.Process.launchMechanism", "none");
    System.setProperty("java.net.preferIPv4Stack", "true");
    Security.setProperty("networkaddress.cache.ttl", "7");
  }

  private static void report() throws Exception {
    print("zone", TimeZone.getDefault().getID());
    print("security file", Security.getProperty("own"));
    print("log manager", LogManager.getLogManager().getClass().getSimpleName());
    ManagementFactory.getPlatformMBeanServer();
    print("own MBean server", builderUsed);
    print("common pool", ForkJoinPool.getCommonPoolParallelism());
    File temp = Files.createTempFile("late", "").toFile();
    print("temp moved", new File(temp.getName()).exists());
    print("number", NumberFormat.getInstance(Locale.GERMANY).format(1.5));
    print("TLS", SSLContext.getDefault().getDefaultSSLParameters().getProtocols().length);
    print("process starts", startsProcess());
    InetAddress.getByName("localhost");
    print(
        "DNS cache", Class.forName("sun.net.InetAddressCachePolicy").getMethod("get").invoke(null));
    print("IPv6", hasIpv6());
  }

  private static boolean startsProcess() throws IOException, InterruptedException {
    try {
      return new ProcessBuilder("true").start().waitFor() == 0;
    } catch (Error unknownMechanism) {
      return false;
    }
  }

  private static boolean hasIpv6() throws IOException {
    try {
      DatagramChannel.open(StandardProtocolFamily.INET6).close();
      return true;
    } catch (UnsupportedOperationException e) {
      return false;
    }
  }

  private static void print(String name, Object value) {
    System.out.println("effect " + name + ": " + value);
  }
}
