package io.profgate.internal.weights;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.profgate.internal.jfr.FakeThreads;
import io.profgate.internal.jfr.SampledThread;
import io.profgate.internal.jfr.Sampling;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class CpuWeightsTest {
  private static final long MS = 1_000_000;

  private final List<SampledThread> sampled = new ArrayList<>();
  private final Map<Long, Long> used = new HashMap<>();
  private final Map<Long, String> pools = new HashMap<>();
  private final Sampling sampling = new Sampling();
  private FakeThreads fake;

  @BeforeEach
  void record(@TempDir Path folder) throws IOException {
    fake = new FakeThreads(folder);
  }

  private SampledThread thread(long id, String pool, long usedMillis, int samples) {
    used.put(id, usedMillis * MS);
    pools.put(id, pool);
    sampled.add(fake.sampledEvery(id, 10, samples));
    return sampled.get(sampled.size() - 1);
  }

  private void weigh(long endedMillis) {
    weigh(endedMillis, false);
  }

  private void weigh(long endedMillis, boolean isJdkRecorder) {
    CpuUse use = new CpuUse(used, false, pools, endedMillis * MS);
    new CpuWeights(sampled, use, 10 * MS, 10_000 * MS, isJdkRecorder).stateIn(sampling);
  }

  private double millisOf(long id) {
    return (double) sampling.cpuWeightsByThread.getOrDefault(id, sampling.cpuWeightNanos) / MS;
  }

  @Test
  void busyThreadsOfALargeMachineEachGetTheirOwnTime() {
    for (long id = 1; id <= 32; id++) {
      thread(id, "worker", 10_000, id == 1 ? 20 : 100);
    }

    weigh(0);

    assertEquals(500, millisOf(1));
    assertEquals(100, millisOf(2));
    assertEquals(0, sampling.unsampledCpuNanos);
  }

  @Test
  void poolKeepsTheTimeOfItsThreadsThatHaveNoSample() {
    for (long id = 1; id <= 200; id++) {
      thread(id, "pool", 6, id % 2 == 0 ? 1 : 0);
    }
    for (long id = 201; id <= 220; id++) {
      thread(id, "other", 30, 1);
    }

    weigh(0);

    assertEquals(12, millisOf(2));
    assertEquals(30, millisOf(201));
    assertEquals(20, sampling.cpuWeightsByThread.size());
  }

  @Test
  void threadsThatHaveEndedShareWhatNoLivingThreadUsed() {
    thread(1, "main", 5, 1);
    sampled.add(fake.sampledEvery(2, 10, 30));
    sampled.add(fake.sampledEvery(3, 10, 10));

    weigh(1000);

    assertEquals(25, millisOf(2));
    assertEquals(25, millisOf(3));
    assertEquals(10, millisOf(1));
  }

  @Test
  void timeInNativeCodeIsNotChargedToJavaMethods() {
    fake.alsoInNativeCode(thread(1, "zipping", 4000, 100));
    thread(2, "only native", 2000, 0);

    weigh(0);

    assertEquals(10, millisOf(1), 0.01);
    assertEquals(5000, (double) sampling.unsampledCpuNanos / MS, 1);
  }

  @Test
  void timeOfSamplesThatTheJdkDroppedIsNotChargedToTheOthers() {
    for (long id = 1; id <= 200; id++) {
      thread(id, "pool", 25, 1);
    }

    weigh(0, true);

    assertEquals(10, millisOf(1));
    assertEquals(3000 * MS, sampling.unsampledCpuNanos);
  }

  @Test
  void jdkSampleStandsForAWholeTurnWhereManyThreadsRun() {
    for (long id = 1; id <= 200; id++) {
      thread(id, "pool", 1000, 25);
    }

    weigh(0, true);

    assertEquals(40, millisOf(1));
    assertEquals(0, sampling.unsampledCpuNanos);
  }

  @Test
  void virtualThreadsShareTheTimeOfTheCarriers() {
    thread(1, JavaCounters.CARRIERS, 3000, 2);
    thread(2, JavaCounters.CARRIERS, 3000, 0);
    sampled.add(fake.sampledEvery(3, 10, 298));
    sampled.get(2).isVirtual = true;

    weigh(0);

    assertEquals(20, millisOf(1));
    assertEquals(20, millisOf(3));
  }
}
