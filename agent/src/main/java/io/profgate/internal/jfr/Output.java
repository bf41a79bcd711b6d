package io.profgate.internal.jfr;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A growing buffer that writes JFR's encodings. */
public final class Output {
  private static final int SIZE_BYTES = 4;

  private byte[] bytes;
  private int size;

  public Output(int capacity) {
    bytes = new byte[capacity];
  }

  public int size() {
    return size;
  }

  /** The backing array, which may be longer than {@link #size}. */
  public byte[] array() {
    return bytes;
  }

  public byte[] toBytes() {
    return Arrays.copyOf(bytes, size);
  }

  public Output u8(int value) {
    reserve(1);
    bytes[size++] = (byte) value;
    return this;
  }

  public Output varint(long value) {
    reserve(9);
    long left = value;
    for (int i = 0; i < 8 && (left & ~0x7fL) != 0; i++) {
      bytes[size++] = (byte) (left | 0x80);
      left >>>= 7;
    }
    bytes[size++] = (byte) left;
    return this;
  }

  /** In one loop, so that the JIT compiles the encoder once and not once for each value. */
  public Output varints(long... values) {
    for (long value : values) {
      varint(value);
    }
    return this;
  }

  /** A big-endian long. */
  public Output fixed(long value) {
    reserve(8);
    setFixed(size, value);
    size += 8;
    return this;
  }

  void setFixed(int at, long value) {
    for (int i = 0; i < 8; i++) {
      bytes[at + i] = (byte) (value >>> 56 - 8 * i);
    }
  }

  Output string(String text) {
    byte[] utf8 = text.getBytes(StandardCharsets.UTF_8);
    return u8(3).varint(utf8.length).copy(utf8, 0, utf8.length);
  }

  Output copy(byte[] source, int from, int to) {
    reserve(to - from);
    System.arraycopy(source, from, bytes, size, to - from);
    size += to - from;
    return this;
  }

  /** Writes an event whose fields are all varints, with its size in one byte where that fits. */
  void event(long typeId, long... values) {
    int start = beginEvent(typeId);
    varints(values);
    int shortLength = size - start - (SIZE_BYTES - 1);
    if (shortLength >= 0x80) {
      endEvent(start);
      return;
    }
    System.arraycopy(bytes, start + SIZE_BYTES, bytes, start + 1, shortLength - 1);
    bytes[start] = (byte) shortLength;
    size = start + shortLength;
  }

  /** Starts an event, and returns what {@link #endEvent} needs. */
  int beginEvent(long typeId) {
    int start = size;
    reserve(SIZE_BYTES);
    size += SIZE_BYTES;
    varint(typeId);
    return start;
  }

  /**
   * Starts a copy of a checkpoint, which follows the one at an offset here, or none if that is 0.
   */
  int beginCheckpoint(Input original, int previous) {
    int start = beginEvent(JfrChunk.CHECKPOINT_TYPE);
    varint(original.varint());
    varint(original.varint());
    original.varint();
    varint(previous == 0 ? 0 : previous - start);
    return start;
  }

  /** Fills in the event's size as a varint padded to four bytes, as the JDK does. */
  void endEvent(int start) {
    int length = size - start;
    for (int i = 0; i < SIZE_BYTES; i++) {
      bytes[start + i] = (byte) (length >>> 7 * i & 0x7f | (i < SIZE_BYTES - 1 ? 0x80 : 0));
    }
  }

  private void reserve(int more) {
    if (more > bytes.length - size) {
      bytes = Arrays.copyOf(bytes, Math.max(size + more, bytes.length + bytes.length / 2));
    }
  }
}
