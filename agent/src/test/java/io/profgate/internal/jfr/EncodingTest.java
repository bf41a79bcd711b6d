package io.profgate.internal.jfr;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

final class EncodingTest {
  @Test
  void varintsOfEveryWidthSurvive() {
    for (int shift = 0; shift < 64; shift++) {
      for (long value : new long[] {1L << shift, (1L << shift) - 1, -(1L << shift)}) {
        Output out = new Output(0).varint(value);
        Input in = new Input(out.toBytes(), 0);
        assertEquals(value, in.varint());
        assertEquals(out.size(), in.position());
      }
    }
  }

  @Test
  void sampleTimesAgreeWithAPlainSearch() {
    Random random = new Random(1);
    for (int round = 0; round < 200; round++) {
      SampleTimes times = new SampleTimes(1);
      List<long[]> ranges = new ArrayList<>();
      for (int i = random.nextInt(12); i > 0; i--) {
        long start = random.nextInt(200) - 100;
        long end = start + (random.nextBoolean() ? 0 : random.nextInt(20));
        times.add(start, end);
        ranges.add(new long[] {start, end});
      }
      times.seal();
      for (int i = 0; i < 50; i++) {
        long from = random.nextInt(240) - 120;
        long to = from + random.nextInt(10);
        assertEquals(
            ranges.stream().anyMatch(range -> range[0] <= to && range[1] >= from),
            times.anyWithin(from, to));
      }
    }
  }

  @Test
  void unfinishedChunkIsRefused() {
    byte[] header =
        new Output(0).fixed(0x464c520000020000L).fixed(1 << 30).copy(new byte[52], 0, 52).toBytes();

    assertEquals(-1, JfrChunk.finishedSize(header));
    assertThrows(IllegalArgumentException.class, () -> new JfrChunk(header));
  }
}
