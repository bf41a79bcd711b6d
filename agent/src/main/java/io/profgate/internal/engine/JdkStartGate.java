package io.profgate.internal.engine;

import io.profgate.internal.base.Startup;
import io.profgate.internal.settings.Settings;
import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import jdk.jfr.FlightRecorder;

/**
 * Says when the JDK's recorder may start. Its start makes the JDK read a few settings for good.
 * Waiting costs the first samples, so it waits only for an application that may still make one.
 */
final class JdkStartGate {
  /** The recorder loads the network library and the zone rules, and on JDK 8 the resolver too. */
  private static final List<String> SETTINGS =
      Arrays.asList(
          "java.net.preferIPv4Stack",
          "java.net.preferIPv6Addresses",
          "jdk.net.hosts.file",
          "sun.net.spi.nameservice.provider.1",
          "java.time.zone.DefaultZoneRulesProvider",
          "sun.timezone.ids.oldmapping");

  private final Startup startup;
  private final List<String> mentioned = new ArrayList<>();
  private boolean unsure;

  JdkStartGate(Settings settings, Instrumentation instrumentation) {
    startup = new Startup(settings.startupGraceNanos(), instrumentation);
    if (!FlightRecorder.isInitialized() && !startup.isOver()) {
      MainScan scan = new MainScan();
      SETTINGS.stream().filter(scan::mentions).forEach(mentioned::add);
      // A large application soon loads the network library itself. Where the agent cannot see
      // that, the application has called it, and expects it to record from then on.
      unsure = !scan.isComplete() && instrumentation != null;
    }
  }

  boolean isOpen() {
    if (FlightRecorder.isInitialized()) {
      return true;
    }
    if (mentioned.isEmpty()) {
      return !unsure || startup.allows(EnumSet.of(Startup.Part.NETWORK_LIBRARY));
    }
    return mentioned.stream().allMatch(name -> System.getProperty(name) != null)
        || startup.allows(EnumSet.of(Startup.Part.ADDRESSES));
  }
}
