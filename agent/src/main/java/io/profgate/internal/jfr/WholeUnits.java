package io.profgate.internal.jfr;

/** Counts amounts in whole units. What rounding leaves goes on to the next, so sums stay true. */
final class WholeUnits {
  private final long unit;
  private long left;

  WholeUnits(long unit) {
    this.unit = unit;
    left = unit / 2;
  }

  long of(long amount) {
    left += amount;
    long units = left / unit;
    left %= unit;
    return units;
  }
}
