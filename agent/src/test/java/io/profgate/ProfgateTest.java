package io.profgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.profgate.internal.base.Percent;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.regex.Pattern;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The API in this JVM, with the JDK's recorder. async-profiler needs the packaged jar. */
final class ProfgateTest {
  private static volatile long sink;

  @AfterEach
  void stop() {
    Profgate.stop();
  }

  private static Profgate.Builder builder() {
    return Profgate.builder()
        .engine("jfr")
        .events("cpu")
        .set("cpu.interval", "1ms")
        .endpoint("none")
        .uploadInterval(Duration.ofMillis(200));
  }

  private static void spinUntil(BooleanSupplier condition) {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(1);
    while (!condition.getAsBoolean()) {
      assertTrue(System.nanoTime() < deadline, "timed out");
      for (long i = 0; i < 100_000; i++) {
        sink += i;
      }
    }
  }

  private static List<RecordedEvent> read(Chunk chunk, Path folder) throws IOException {
    Path file = folder.resolve("chunk.jfr");
    try (InputStream in = chunk.open()) {
      Files.copy(in, file, StandardCopyOption.REPLACE_EXISTING);
    }
    return RecordingFile.readAllEvents(file);
  }

  @Test
  void ownSchedulerAndExporterReplaceTheDefaults(@TempDir Path folder) throws Exception {
    Queue<Scheduler.Step> steps =
        new ArrayDeque<>(
            Arrays.asList(
                Scheduler.Step.record(Duration.ZERO),
                Scheduler.Step.record(Duration.ZERO, "lock")));
    BlockingQueue<Chunk> exported = new LinkedBlockingQueue<>();
    AtomicBoolean failed = new AtomicBoolean();
    builder()
        .serviceName("shop")
        .label("a,b", "c=d")
        .scheduler(
            () ->
                steps.isEmpty()
                    ? Scheduler.Step.pause(Duration.ofSeconds(Long.MAX_VALUE))
                    : steps.remove())
        .exporter(
            chunk -> {
              if (!failed.getAndSet(true)) {
                throw new IOException("not yet");
              }
              exported.add(chunk);
            })
        .start();

    for (String setting : Arrays.asList("period", "threshold")) {
      Chunk chunk = exported.poll(1, TimeUnit.MINUTES);
      assertEquals(
          "shop c=d", chunk.resource().get("service.name") + " " + chunk.resource().get("a,b"));
      assertTrue(
          read(chunk, folder).stream()
              .anyMatch(
                  event -> event.hasField("value") && event.getString("name").equals(setting)),
          setting);
    }
    assertTrue(Profgate.isRunning());
    Profgate.stop();
    assertFalse(Profgate.isRunning());
    assertEquals(0, exported.size());
  }

  @Test
  @SuppressWarnings("deprecation")
  void listenerGetsSamplesByThreadAndStackBesideOneThatThrows() {
    long own = Thread.currentThread().getId();
    AtomicBoolean seen = new AtomicBoolean();
    Listener watcher =
        results ->
            results.threads().stream()
                .filter(thread -> thread.id() == own)
                .forEach(
                    thread ->
                        thread
                            .stacks()
                            .forEach(
                                (stack, totals) -> {
                                  if (stack.contains("io.profgate.ProfgateTest.spinUntil")
                                      && totals.cpuSamples() > 0
                                      && results.stacks().get(stack).cpuSamples()
                                          >= totals.cpuSamples()) {
                                    seen.set(true);
                                  }
                                }));
    try (Profgate.Registration broken =
            Profgate.addListener(
                results -> {
                  throw new IllegalStateException("a listener's own fault");
                });
        Profgate.Registration working = Profgate.addListener(watcher)) {
      builder().start();
      spinUntil(seen::get);
    }
  }

  @Test
  void taskOfATaskShowsBothSubmittersWithoutThePoolBetween(@TempDir Path folder) throws Exception {
    List<String> tags = new CopyOnWriteArrayList<>();
    builder()
        .exporter(
            chunk ->
                read(chunk, folder).stream()
                    .filter(event -> event.hasField("tag"))
                    .forEach(event -> tags.add(Percent.decode(event.getString("tag")))))
        .start();
    ExecutorService pool =
        Carrier.withCallerStack().executorService(Executors.newCachedThreadPool());
    Pattern both =
        Pattern.compile(
            "\\?job=7&profgate.caller=io.profgate.ProfgateTest.submitInner:\\d+;io.profgate.ProfgateTest.lambda[^;]+;io.profgate.ProfgateTest.taskOfATask");

    try (Labels labels = Labels.of("job", "7")) {
      pool.submit(
              () ->
                  submitInner(
                      pool,
                      () ->
                          spinUntil(() -> tags.stream().anyMatch(tag -> both.matcher(tag).find()))))
          .get();
    } finally {
      pool.shutdown();
    }
  }

  private static Object submitInner(ExecutorService pool, Runnable task) throws Exception {
    return pool.submit(task).get();
  }

  @Test
  void wrappersPassValuesAndExceptionsThroughWhileTheAgentIsStopped() throws Exception {
    Carrier carrier = Carrier.plain();
    List<Integer> seen = new ArrayList<>();
    CompletableFuture.supplyAsync(carrier.supplier(() -> 1), carrier.executor(Runnable::run))
        .thenApply(carrier.function(value -> value + 1))
        .handle(carrier.biFunction((value, failure) -> value + 1))
        .whenComplete(carrier.biConsumer((value, failure) -> seen.add(value)))
        .thenAccept(carrier.consumer(seen::add))
        .get();

    assertEquals(Arrays.asList(3, 3), seen);
    assertThrows(
        IOException.class,
        carrier.callable(
                () -> {
                  throw new IOException();
                })
            ::call);
  }
}
