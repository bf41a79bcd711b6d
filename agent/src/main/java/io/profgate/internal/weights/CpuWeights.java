package io.profgate.internal.weights;

import io.profgate.internal.jfr.SampledThread;
import io.profgate.internal.jfr.Sampling;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Shares the CPU time that threads really used among their samples. No timer keeps its interval:
 * the kernel's fire only at its ticks and lose signals on busy cores, and the JDK's sampler takes
 * at most five threads a round, whether or not they have a core.
 *
 * <p>A thread that used much time is weighed by itself. The others have too few samples for that,
 * so they form groups: each pool that used much, the threads that have ended, and the rest. Threads
 * are told apart by their time and never by their samples, or those that happen to have none would
 * be lost.
 */
final class CpuWeights {
  /** A group with time for this many samples all but surely has some. */
  private static final int ENOUGH_SAMPLES = 20;

  /**
   * The JDK's sampler sleeps for its period after each round, so its rounds are a little longer.
   */
  private static final double SAMPLER_DRIFT = 1.1;

  private static final int JDK_THREADS_A_ROUND = 5;

  /**
   * The JDK's sampler must wait until its target has a core. Where threads wait for one this much
   * longer than they run, its rounds take several times their period.
   */
  private static final double STALLING_WAITING_SHARE = 2.5;

  private static final class Group {
    final List<SampledThread> threads = new ArrayList<>();
    long nanos;

    /** The thread is null if it has no CPU sample. */
    void add(SampledThread thread, long used) {
      nanos += used;
      if (thread != null) {
        threads.add(thread);
      }
    }

    int samples() {
      return threads.stream().mapToInt(SampledThread::cpuSamples).sum();
    }
  }

  private final CpuUse use;
  private final boolean takesTurns;
  private final Map<Long, SampledThread> alive = new HashMap<>();
  private final Group rest = new Group();
  private final Group carriers = new Group();
  private final Group ended = new Group();
  private final long usualWeight;

  /** The most CPU time between a thread's turns with the JDK's sampler; 0 if unknown. */
  private final long turnNanos;

  CpuWeights(
      Collection<SampledThread> sampled,
      CpuUse use,
      long intervalNanos,
      long durationNanos,
      boolean isJdkRecorder) {
    this.use = use;
    long usedNanos = JavaCounters.sum(use.byThread);
    double roundsATurn = (double) usedNanos / Math.max(durationNanos, 1) / JDK_THREADS_A_ROUND;
    takesTurns = roundsATurn > 1;
    boolean keepsPace = isJdkRecorder && use.waitingShare < STALLING_WAITING_SHARE;
    turnNanos = keepsPace ? (long) (intervalNanos * Math.max(1, roundsATurn)) : 0;
    for (SampledThread thread : sampled) {
      if (thread.cpuSamples() == 0) {
        continue;
      }
      long id = use.hasNativeIds ? thread.nativeId : thread.javaId;
      if (thread.isVirtual) {
        // Its time is on the clocks of the carriers.
        carriers.threads.add(thread);
      } else if (use.byThread.containsKey(id)) {
        alive.put(id, thread);
      } else {
        ended.threads.add(thread);
      }
    }
    usualWeight = usualWeight(intervalNanos);
  }

  /** What a sample stands for on the threads that have many. It serves where a group has few. */
  private long usualWeight(long intervalNanos) {
    long nanos = 0;
    long samples = 0;
    for (Map.Entry<Long, SampledThread> entry : alive.entrySet()) {
      SampledThread thread = entry.getValue();
      long used = use.byThread.get(entry.getKey());
      if (used >= ENOUGH_SAMPLES * intervalNanos && !isCarrier(entry.getKey())) {
        nanos += ownWeight(thread, used) * thread.cpuSamples();
        samples += thread.cpuSamples();
      }
    }
    return samples >= ENOUGH_SAMPLES ? Math.max(1, nanos / samples) : intervalNanos;
  }

  /** The JDK's samples of a carrier mostly name virtual threads. */
  private boolean isCarrier(long id) {
    return JavaCounters.CARRIERS.equals(use.pools.get(id));
  }

  /**
   * The JDK samples only Java code. On a thread that was also seen in native code, a sample stands
   * for no more than the time until the sampler comes round again, and the rest is not sampled.
   */
  private long ownWeight(SampledThread thread, long nanos) {
    long weight = share(nanos, thread.cpuSamples());
    long gap = thread.ranNativeCode() ? thread.shortCpuGapNanos() : 0;
    if (gap == 0) {
      return weight;
    }
    // Threads that take turns in the rounds have gaps of two lengths, and this may be the shorter.
    long revisit = takesTurns ? 2 * gap : gap;
    return weight <= revisit * SAMPLER_DRIFT ? weight : revisit;
  }

  /**
   * The JDK's sampler drops a sample whose stack it cannot walk, which in some code is most. Their
   * time is not that of the methods whose samples are left.
   */
  private long share(long nanos, int samples) {
    long weight = Math.max(1, nanos / samples);
    return turnNanos > 0 && weight > SAMPLER_DRIFT * turnNanos ? turnNanos : weight;
  }

  void stateIn(Sampling sampling) {
    Map<String, Group> pools = new HashMap<>();
    pools.put(JavaCounters.CARRIERS, carriers);
    use.byThread.forEach(
        (id, nanos) -> {
          SampledThread thread = alive.get(id);
          if (isCarrier(id) || nanos < ENOUGH_SAMPLES * usualWeight) {
            pools.computeIfAbsent(use.pools.get(id), name -> new Group()).add(thread, nanos);
          } else {
            weighAlone(thread, nanos, sampling);
          }
        });
    ended.nanos = use.endedNanos;
    List<Group> groups = new ArrayList<>(Arrays.asList(rest, ended));
    for (Group pool : pools.values()) {
      if (pool.nanos >= ENOUGH_SAMPLES * usualWeight) {
        groups.add(pool);
      } else {
        rest.threads.addAll(pool.threads);
        rest.nanos += pool.nanos;
      }
    }
    // The largest group's weight needs no event for each thread.
    groups.sort(Comparator.comparingInt(group -> -group.threads.size()));
    for (Group group : groups) {
      long weight = weigh(group, sampling);
      if (group == groups.get(0)) {
        sampling.cpuWeightNanos = weight;
      } else {
        group.threads.forEach(thread -> sampling.cpuWeightsByThread.put(thread.key, weight));
      }
    }
  }

  private void weighAlone(SampledThread thread, long nanos, Sampling sampling) {
    if (thread == null) {
      sampling.unsampledCpuNanos += nanos;
      return;
    }
    long weight = ownWeight(thread, nanos);
    sampling.cpuWeightsByThread.put(thread.key, weight);
    stateRest(nanos - weight * thread.cpuSamples(), weight, sampling);
  }

  private static void stateRest(long nanos, long weight, Sampling sampling) {
    // Less than that is only rounding.
    if (nanos >= weight) {
      sampling.unsampledCpuNanos += nanos;
    }
  }

  private long weigh(Group group, Sampling sampling) {
    if (group.nanos < ENOUGH_SAMPLES * usualWeight) {
      return usualWeight;
    }
    int samples = group.samples();
    if (samples == 0) {
      sampling.unsampledCpuNanos += group.nanos;
      return usualWeight;
    }
    long weight = share(group.nanos, samples);
    stateRest(group.nanos - weight * samples, weight, sampling);
    return weight;
  }
}
