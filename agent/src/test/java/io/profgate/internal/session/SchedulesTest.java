package io.profgate.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.profgate.internal.base.Percent;
import io.profgate.internal.settings.SettingSources;
import io.profgate.internal.settings.Settings;
import java.util.Arrays;
import java.util.Collections;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

final class SchedulesTest {
  private static Settings settings(String options) {
    return new SettingSources(Percent.pairs(options), new Properties(), Collections.emptyMap())
        .load();
  }

  private static String first(int count, Supplier<Period> schedule) {
    return Stream.generate(schedule)
        .limit(count)
        .map(period -> period.nanos / 1_000_000 + "" + period.events)
        .collect(Collectors.joining(" "));
  }

  @Test
  void phaseShortensOnlyTheFirstPeriod() {
    assertEquals(
        "2500[cpu] 10000[cpu] 10000[cpu]",
        first(3, Schedules.fromSettings(settings("events=cpu"), 0.25)));
  }

  @Test
  void dutyCycleRestsForWhatIsLeftOfTheInterval() {
    assertEquals(
        "2000[cpu] 4000[] 2000[cpu] 8000[]",
        first(4, Schedules.fromSettings(settings("events=cpu,duty.ratio=0.2"), 0.5)));
  }

  @Test
  void orderAddsTheEventsThatItLeavesOutAndSkipsThoseNotEnabled() {
    Settings settings = settings("events=cpu%2Clock,duty.order=alloc%2Clock,duty.duration=8s");

    assertEquals("5000[lock] 5000[cpu] 5000[lock]", first(3, Schedules.fromSettings(settings, 1)));
  }

  @Test
  void schedulerThatFailsGivesAPause() {
    assertEquals("10000[]", first(1, Schedules.fromApplication(() -> null, settings(""))));
  }

  @Test
  void concurrentCyclesAreNotPauses() {
    assertEquals(
        Arrays.asList("ZGC Minor Pauses", "G1 Concurrent GC"),
        Stream.of(
                "ZGC",
                "ZGC Minor Pauses",
                "ZGC Major Cycles",
                "Shenandoah Cycles",
                "G1 Concurrent GC")
            .filter(GcPauses::reportsPauses)
            .collect(Collectors.toList()));
  }
}
