package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.jfr.SampleReader;
import java.io.IOException;
import java.lang.management.ClassLoadingMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.List;
import javax.management.NotificationEmitter;

/**
 * Bounds the native memory that async-profiler costs when classes come and go without end.
 *
 * <p>The profiler has the JVM make an ID for every method of every class, from the moment its
 * library is loaded and also while it is stopped. The JVM never frees an ID. The guard acts in two
 * steps, and neither is undone:
 *
 * <ol>
 *   <li>When the IDs of unloaded classes reach a limit, it stops the making of IDs. Profiling goes
 *       on, but methods of later classes have no name in CPU and wall samples.
 *   <li>Allocation and lock samples still make IDs for the methods on their stacks. When those
 *       reach a second limit, or too many samples lack names, it tells {@link Engines}.
 * </ol>
 */
final class MethodIdGuard {
  private static final long MAX_LEAKED_BYTES = 8 << 20;
  private static final long MAX_BYTES_LEAKED_BY_SAMPLES = 16 << 20;

  /** Several times the methods of a very large application, for JVMs that count no classes. */
  private static final int MAX_IDS = 4_000_000;

  // JDK 8 takes 11 bytes for an ID, and later ones 8. Each class loader adds a block of its own.
  private static final int BYTES_PER_ID = 12;
  private static final int BYTES_PER_CLASS = 160;

  /** Most JVMs never unload so many, and their counter is never read. */
  private static final int CLASSES_BETWEEN_CHECKS = 100;

  private static final double MAX_UNNAMED_SHARE = 0.1;

  /** Enough CPU samples to know that share within a few percent. */
  private static final int SAMPLES_TO_JUDGE = 500;

  private static final String LOWERING =
      "lower async-profiler's limit of 500 MB for the method IDs of unloaded classes";

  // All guarded by the class.
  private static MethodIdCounter counter;
  private static ClassLoadingMXBean classes;
  private static long unloadedAtInstall;
  private static long unloadedAtLastCheck;
  private static long unloadedAtLastChunk;
  private static boolean exhausted;
  private static double bytesLeakedBySamples;
  private static long cpuSamples;
  private static long unnamedSamples;
  private static boolean lacksNames;

  private MethodIdGuard() {}

  /** Starts guarding a library that was just loaded from this file. */
  static synchronized void install(Path library) {
    if (NativeLibrary.isMac()) {
      return;
    }
    try {
      counter = new MethodIdCounter(library);
      classes = ManagementFactory.getClassLoadingMXBean();
      unloadedAtInstall = classes.getUnloadedClassCount();
      CollectionListener.install();
    } catch (IOException | RuntimeException e) {
      Log.failure(LOWERING, e);
    } catch (LinkageError e) {
      Log.debug("method IDs are watched only while the agent records: " + e);
    }
  }

  /** Classes are unloaded by collections, and a listener needs no thread while the agent is off. */
  private static final class CollectionListener {
    static void install() {
      for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
        if (collector instanceof NotificationEmitter) {
          ((NotificationEmitter) collector)
              .addNotificationListener((notification, unused) -> check(), null, null);
        }
      }
    }
  }

  /** Takes the first step if it is due. Any thread may call this. */
  static synchronized void check() {
    if (counter == null || exhausted) {
      return;
    }
    if (classes != null && unloaded() < unloadedAtLastCheck + CLASSES_BETWEEN_CHECKS) {
      return;
    }
    unloadedAtLastCheck = unloaded();
    try {
      int ids = counter.read();
      boolean tooMany = classes == null ? ids > MAX_IDS : leakedBytes(ids) > MAX_LEAKED_BYTES;
      if (tooMany && counter.exhaust()) {
        exhausted = true;
        unloadedAtLastChunk = unloaded();
        Log.warn(
            "this JVM keeps generating classes, and async-profiler would hold native memory for"
                + " each for good; profiling goes on, but methods of classes loaded from now on can"
                + " show as \"unknown\"");
      }
    } catch (IOException | RuntimeException e) {
      Log.failure(LOWERING, e);
    }
  }

  private static long unloaded() {
    return classes == null ? 0 : classes.getUnloadedClassCount() - unloadedAtInstall;
  }

  private static double leakedBytes(int ids) {
    long unloaded = unloaded();
    double idsPerClass = (double) ids / (unloaded + classes.getLoadedClassCount());
    return unloaded * (idsPerClass * BYTES_PER_ID + BYTES_PER_CLASS);
  }

  /** Takes in a chunk of async-profiler's. Only after the first step does that cost anything. */
  static void note(JfrChunk chunk) {
    if (isExhausted()) {
      Tally tally = new Tally();
      new SampleReader(chunk)
          .read((thread, name, frames, measure, amount) -> tally.add(frames, measure));
      judge(tally);
    }
  }

  private static final class Tally {
    long cpu;
    long unnamed;
    long makingIds;

    void add(List<String> frames, SampleReader.Measure measure) {
      if (measure == SampleReader.Measure.CPU_SAMPLES) {
        cpu++;
        // The profiler's stack walk ends at an interpreted method that has no ID.
        unnamed += frames.contains("unknown") || frames.contains("break_interpreted") ? 1 : 0;
      } else if (measure == SampleReader.Measure.ALLOCATED_BYTES
          || measure == SampleReader.Measure.LOCK_NANOS) {
        makingIds++;
      }
    }
  }

  private static synchronized void judge(Tally tally) {
    // As many allocation and lock samples as CPU samples are taken to meet a class without IDs.
    // With no CPU samples, all are.
    double classesMet = tally.makingIds * (tally.unnamed + 1.0) / (tally.cpu + 1);
    long unloadedNow = unloaded();
    long classesGone = classes == null ? Long.MAX_VALUE : unloadedNow - unloadedAtLastChunk;
    unloadedAtLastChunk = unloadedNow;
    bytesLeakedBySamples += Math.min(classesMet, classesGone) * BYTES_PER_CLASS;

    cpuSamples += tally.cpu;
    unnamedSamples += tally.unnamed;
    if (cpuSamples >= SAMPLES_TO_JUDGE) {
      lacksNames |= unnamedSamples > cpuSamples * MAX_UNNAMED_SHARE;
      cpuSamples = 0;
      unnamedSamples = 0;
    }
  }

  private static synchronized boolean isExhausted() {
    return exhausted;
  }

  /** Whether async-profiler may take no more allocation and lock samples. */
  static synchronized boolean samplesLeak() {
    return bytesLeakedBySamples > MAX_BYTES_LEAKED_BY_SAMPLES;
  }

  /** Whether so many samples lack a method's name that the JDK's recorder would serve better. */
  static synchronized boolean lacksNames() {
    return lacksNames;
  }
}
