package io.profgate.internal.jfr;

import java.util.Collections;
import java.util.Map;

/** Stands in for a chunk in which a thread was sampled at every moment. */
public final class AllSampled {
  private AllSampled() {}

  @SuppressWarnings("deprecation")
  public static Map<Long, SampleTimes> of(Thread thread) {
    SampleTimes times = new SampleTimes(1);
    times.add(Long.MIN_VALUE / 2, Long.MAX_VALUE / 2);
    return Collections.singletonMap(thread.getId(), times);
  }
}
