package io.profgate.internal.session;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Threads;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.SettingSources;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * One run of the agent, from start to stop: the thread that follows the schedule and the settings.
 */
public final class Session {
  private static final long TICK_NANOS = 100_000_000;
  private static final long RELOAD_NANOS = 1_000_000_000;
  private static final long START_WAIT_SECONDS = 10;

  /** Time for the threads to end once the uploads have used up theirs. */
  private static final long STOP_GRACE_NANOS = 500_000_000;

  private final SettingSources sources;
  private final Hooks hooks;
  private final Thread thread = Threads.daemon("profiler", this::run);
  private final CountDownLatch started = new CountDownLatch(1);
  private final long droppedBefore = Counter.CHUNKS_DROPPED.get();
  private volatile Settings settings;
  private volatile boolean enabled;
  private volatile String profileIdMode;
  private volatile boolean stopping;
  private volatile long stopDeadlineNanos;

  // The thread's own.
  private Recorder recorder;
  private Supplier<Period> schedule;
  private Period period;
  private long periodEndNanos;
  private long nextReloadNanos;

  public Session(SettingSources sources, Hooks hooks) {
    this.sources = sources;
    this.hooks = hooks;
    use(sources.load());
  }

  private void use(Settings loaded) {
    settings = loaded;
    enabled = loaded.get(Setting.ENABLED);
    profileIdMode = enabled ? loaded.get(Setting.PROFILE_ID) : "off";
  }

  public boolean isEnabled() {
    return enabled;
  }

  /** Read at the start of every span. */
  public String profileIdMode() {
    return profileIdMode;
  }

  /**
   * What chunks would carry without an SDK, or nothing while profiling is off. The labels are left
   * out, since they can change, but for those that name the JVM.
   */
  public Map<String, String> ownResource() {
    Settings now = settings;
    if (!now.get(Setting.ENABLED)) {
      return Collections.emptyMap();
    }
    Map<String, String> own = Resources.own(now, hooks);
    own.keySet()
        .removeIf(key -> now.get(Setting.LABELS).containsKey(key) && !Resources.isIdentity(key));
    return own;
  }

  /** Whether the thread is still there, which it can be after a stop that timed out. */
  public boolean isAlive() {
    return thread.isAlive();
  }

  /** Starts the thread, and waits a bounded time for the recording to begin. */
  public void start() {
    thread.start();
    try {
      if (!started.await(START_WAIT_SECONDS, TimeUnit.SECONDS)) {
        Log.debug("the engine is still starting");
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Sends the last chunk and ends all threads, within the shutdown timeout. */
  public void stop() {
    if (!stopping) {
      stopDeadlineNanos = System.nanoTime() + settings.get(Setting.SHUTDOWN_TIMEOUT);
      stopping = true;
    }
    LockSupport.unpark(thread);
    Threads.join(thread, stopDeadlineNanos + STOP_GRACE_NANOS);
  }

  private void run() {
    recorder = new Recorder(hooks);
    guarded(this::applySettings);
    started.countDown();
    while (!stopping) {
      long tick = recorder.isCollecting() ? TICK_NANOS : RELOAD_NANOS;
      LockSupport.parkNanos(Math.min(tick, periodEndNanos - System.nanoTime()));
      // An interrupt meant for the application would make every park return at once.
      Thread.interrupted();
      if (!stopping) {
        guarded(this::advance);
      }
    }
    guarded(recorder::stop);
    recorder.close(stopDeadlineNanos);
    long dropped = Counter.CHUNKS_DROPPED.get() - droppedBefore;
    if (dropped > 0) {
      Log.info("stopped; " + dropped + " chunks were dropped in all");
    }
  }

  private void advance() throws IOException {
    long now = System.nanoTime();
    if (now - nextReloadNanos >= 0) {
      nextReloadNanos = now + RELOAD_NANOS;
      Settings loaded = sources.load();
      List<String> changed =
          loaded == settings ? Collections.emptyList() : loaded.differences(settings);
      if (!changed.isEmpty()) {
        Log.info("settings changed: " + String.join(", ", changed));
        guarded(recorder::stop);
        Log.forgetTopics();
        use(loaded);
        applySettings();
        return;
      }
    }
    if (now - periodEndNanos >= 0) {
      nextPeriod();
    } else {
      recorder.tick();
    }
  }

  private void applySettings() throws IOException {
    periodEndNanos = System.nanoTime();
    nextReloadNanos = periodEndNanos + RELOAD_NANOS;
    if (!settings.get(Setting.ENABLED)) {
      Log.info("profiling is off");
      schedule = () -> Period.pause(RELOAD_NANOS);
    } else if (hooks.scheduler != null) {
      schedule = Schedules.fromApplication(hooks.scheduler, settings);
    } else {
      schedule = Schedules.fromSettings(settings, ThreadLocalRandom.current().nextDouble());
    }
    recorder.configure(settings);
    nextPeriod();
  }

  private void nextPeriod() throws IOException {
    Period ended = period;
    period = schedule.get();
    // From the planned end, so that periods do not drift; but a stall is not made up for.
    periodEndNanos = Math.max(periodEndNanos + period.nanos, System.nanoTime() + period.nanos / 2);
    if (recorder.isRecording() && period.events.equals(ended.events) && !recorder.needsRestart()) {
      recorder.cut();
      return;
    }
    recorder.stop();
    if (!period.events.isEmpty()) {
      recorder.start(period.events);
      periodEndNanos = System.nanoTime() + period.nanos;
    }
  }

  private interface Action {
    void run() throws IOException;
  }

  /** After a failure the engine is stopped, and the next period starts it afresh. */
  private void guarded(Action action) {
    try {
      action.run();
    } catch (Throwable failure) {
      periodEndNanos =
          System.nanoTime() + Math.max(settings.get(Setting.UPLOAD_INTERVAL), RELOAD_NANOS);
      try {
        // At exit, the JDK's own hook pulls its recorder away from under a cut.
        if (!Threads.isJvmExiting()) {
          Log.failure("record", failure);
        }
        recorder.stop();
      } catch (Throwable again) {
        Counter.ERRORS.add(1);
      }
    }
  }
}
