package io.profgate.internal.labels;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.profgate.internal.base.Counter;
import io.profgate.internal.jfr.AllSampled;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.LongUnaryOperator;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each test writes on a fresh thread, and reads as if every moment had been sampled. */
final class CollectorTest {
  private static final String TRACE = "0123456789abcdeffedcba9876543210";
  private static final String NO_SPAN = "00000000000000000000000000000000-0000000000000000";

  private final Collector collector = new Collector();
  private final ExecutorService writer = Executors.newSingleThreadExecutor();
  private final List<Written> written = new ArrayList<>();

  private static final class Written {
    long start;
    long end;
    String tag;
  }

  @BeforeEach
  void activate() {
    collector.activate(1 << 20, false, null, null);
  }

  @AfterEach
  void close() {
    collector.close();
    writer.shutdown();
  }

  private static String id(long number) {
    return String.format("%016x", number);
  }

  private static Object enter(long span) {
    return Activations.enterSpan(
        span, number -> new String[] {TRACE, id((Long) number), null, null});
  }

  private static String tag(long span) {
    return TRACE + "-" + id(span);
  }

  /** A moment that no activation's start or end shares. */
  private static long moment() {
    LockSupport.parkNanos(20_000);
    long now = System.nanoTime();
    LockSupport.parkNanos(20_000);
    return now;
  }

  private <T> T write(Callable<T> body) throws Exception {
    return writer.submit(body).get();
  }

  private void cut() throws Exception {
    written.clear();
    collector.label(
        AllSampled.of(write(Thread::currentThread)),
        LongUnaryOperator.identity(),
        moment(),
        (thread, start, end, tag) -> {
          Written one = new Written();
          one.start = start;
          one.end = end;
          one.tag = tag;
          written.add(one);
        });
  }

  private String tagAt(long time) {
    return written.stream()
        .filter(one -> one.start <= time && time <= one.end)
        .max(Comparator.comparingLong(one -> one.start))
        .map(one -> one.tag)
        .orElse(null);
  }

  @Test
  void tagHoldsRootFlagsAndAllLabelsInForce() throws Exception {
    long time =
        write(
            () -> {
              Activations.enterLabels(new String[] {"a", "1", "b c", "ü&="});
              Activations.enterSpan(
                  this, span -> new String[] {TRACE, id(-2), id(-1), "unsampled"});
              Activations.enterLabels(new String[] {"a", "2"});
              return moment();
            });

    cut();

    assertEquals(tag(-2) + "-" + id(-1) + "!+?a=2&b%20c=%C3%BC%26%3D", tagAt(time));
  }

  @Test
  void labelReturnsToTheParentAndAnEmptyContextHidesIt() throws Exception {
    long[] times =
        write(
            () -> {
              Object parent = enter(1);
              assertNull(enter(1));
              Object none = Activations.enterSpan(null, null);
              long hidden = moment();
              Activations.exit(none);
              long back = moment();
              Activations.exit(parent);
              Activations.exit(parent);
              return new long[] {hidden, back, moment()};
            });

    cut();

    assertEquals(
        Arrays.asList(NO_SPAN, tag(1), null),
        Arrays.stream(times).mapToObj(this::tagAt).collect(Collectors.toList()));
  }

  @Test
  void leakedScopeEndsWithTheOneAroundIt() throws Exception {
    long after =
        write(
            () -> {
              Object outer = enter(1);
              enter(2);
              Activations.exit(outer);
              return moment();
            });

    cut();

    assertEquals(2, written.size());
    assertNull(tagAt(after));
  }

  @Test
  void scopesLeakedForEverDoNotPileUp() throws Exception {
    long time =
        write(
            () -> {
              for (int span = 1; span <= 5000; span++) {
                enter(span);
              }
              return moment();
            });

    cut();

    assertEquals(tag(5000) + "+", tagAt(time));
    assertTrue(
        written.stream().filter(one -> one.tag.endsWith("+")).count() <= ThreadLog.MAX_DEPTH + 1);
  }

  @Test
  void overflowIsCountedAndGivesNoSpanRatherThanAWrongOne() throws Exception {
    long droppedBefore = Counter.ACTIVATIONS_DROPPED.get();
    long overflowed =
        write(
            () -> {
              enter(1);
              for (int i = 0; i < 20_000; i++) {
                Activations.exit(enter(2));
              }
              Object dropped = enter(3);
              long inside = moment();
              Activations.exit(dropped);
              return inside;
            });
    collector.drain();
    long recovered =
        write(
            () -> {
              Activations.exit(enter(4));
              return moment();
            });

    cut();

    assertEquals(NO_SPAN, tagAt(overflowed));
    assertEquals(tag(1) + "+", tagAt(recovered));
    long kept = written.stream().filter(one -> one.tag.equals(tag(2))).count();
    assertEquals(20_001 - kept, Counter.ACTIVATIONS_DROPPED.get() - droppedBefore);
  }

  @Test
  void spanOpenedBeforeTheStartIsLabelledFromTheThreadsNextActivation() throws Exception {
    collector.close();
    write(() -> enter(1));
    collector.activate(1 << 20, false, null, null);
    long time =
        write(
            () -> {
              Activations.exit(enter(2));
              return moment();
            });

    cut();

    assertEquals(tag(1) + "+", tagAt(time));
  }

  @Test
  void activationIsLoggedOnlyIfTheEngineSampledItsThreadMeanwhile() throws Exception {
    ByteBuffer lastSample = ByteBuffer.allocate(8);
    collector.activate(1 << 20, false, null, () -> lastSample);
    write(
        () -> {
          Activations.exit(enter(9));
          moment();
          Object parent = enter(1);
          Activations.exit(enter(2));
          Object child = enter(3);
          lastSample.putLong(0, moment());
          Activations.exit(child);
          Activations.exit(enter(4));
          Activations.exit(parent);
          return null;
        });

    cut();

    written.removeIf(one -> one.tag.equals(tag(9)));
    assertEquals(
        Arrays.asList(tag(3), tag(1)),
        written.stream().map(one -> one.tag).collect(Collectors.toList()));
  }

  @Test
  void activationEndedOnAnotherThreadIsWrittenOnceAndLeavesNoLabel() throws Exception {
    Object token = write(() -> enter(1));
    long inside = moment();
    Activations.exit(token);
    long after = moment();

    cut();

    assertEquals(1, written.size());
    assertEquals(tag(1), tagAt(inside));
    assertNull(tagAt(after));
  }

  @Test
  void labelsPastTheLimitsAreDroppedAndCounted() {
    long before = Counter.LABELS_DROPPED.get();
    String longText = String.join("", Collections.nCopies(2000, "x"));
    LabelSet labels =
        LabelSet.with(
            null,
            new String[] {
              null, "a", "a", null, "", "a", longText, "a", "profgate.caller", "a", "k", longText
            });
    assertEquals("k=" + longText.substring(0, LabelSet.MAX_VALUE_LENGTH), labels.query());

    for (int i = 0; i < 40; i++) {
      labels = LabelSet.with(labels, new String[] {"k" + i, "v"});
    }

    assertEquals(LabelSet.MAX_LABELS, labels.query().split("&").length);
    assertEquals(5 + 9, Counter.LABELS_DROPPED.get() - before);
  }

  @Test
  void storeGivesBackWhatItTook() {
    Random random = new Random(2);
    LabelSet[] labels = {null, LabelSet.with(null, new String[] {"a", "b"})};
    Function<Entry, String> describe =
        entry ->
            entry.threadId
                + " "
                + entry.start
                + " "
                + entry.end
                + " "
                + entry.tag(false)
                + (entry.labels == null);
    EntryStore store = new EntryStore();
    List<String> expected = new ArrayList<>();
    for (int i = 0; i < 20_000; i++) {
      String[] ids = {
        id(random.nextInt(2)) + id(-random.nextInt(2)),
        id(random.nextInt(3)),
        random.nextBoolean() ? null : id(random.nextInt(3)),
        random.nextBoolean() ? null : "unsampled"
      };
      Activation activation = new Activation(null, null, ids, null, labels[random.nextInt(2)]);
      activation.start = random.nextLong() / 4;
      Entry entry =
          new Entry().set(random.nextInt(3), activation, activation.start + random.nextInt(1000));
      expected.add(describe.apply(entry));
      store.add(entry);
    }

    List<String> actual = new ArrayList<>();
    store.consume(entry -> actual.add(describe.apply(entry)));

    assertEquals(expected, actual);
  }
}
