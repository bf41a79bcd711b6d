package io.profgate.internal.base;

/** Reads the hex of trace and span IDs, which their tracer has checked. */
public final class Hex {
  private Hex() {}

  /** Sixteen digits, or 0 if the text is null or too short. */
  public static long parseLong(String text, int from) {
    long value = 0;
    if (text != null && text.length() >= from + 16) {
      for (int i = 0; i < 16; i++) {
        int digit = text.charAt(from + i);
        // Letters have bit 6 set, and their low bits count from 1.
        value = value << 4 | (digit & 15) + (digit >> 6 & 1) * 9;
      }
    }
    return value;
  }
}
