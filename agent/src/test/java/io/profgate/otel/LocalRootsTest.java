package io.profgate.otel;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

final class LocalRootsTest {
  private final LocalRoots roots = new LocalRoots();

  @Test
  void spanKeepsItsRootForAsLongAsItLives() {
    roots.started(-1, -2);
    for (long span = 1; span <= 200_000; span++) {
      roots.started(span, -3);
      roots.ended(span);
    }
    assertEquals(-2, roots.rootOf(-1));

    roots.ended(-1);

    assertEquals(LocalRoots.UNKNOWN, roots.rootOf(-1));
    assertEquals(-3, roots.rootOf(200_000));
  }

  @Test
  void threadsThatRaceForOneSlotNeverGetAnotherSpansRoot() {
    long wrong =
        LongStream.rangeClosed(1, 400_000)
            .parallel()
            .filter(
                number -> {
                  long span = number << 12;
                  long root = number * 0x9e3779b97f4a7c15L;
                  roots.started(span, root);
                  long found = roots.rootOf(span);
                  roots.ended(span);
                  return found != root && found != LocalRoots.UNKNOWN;
                })
            .count();

    assertEquals(0, wrong);
  }
}
