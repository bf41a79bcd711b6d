package io.profgate.internal.jfr;

import java.nio.charset.StandardCharsets;

/** A cursor over JFR's encodings. Reading past the end throws {@link IndexOutOfBoundsException}. */
public final class Input {
  private final byte[] bytes;
  private int at;

  public Input(byte[] bytes, int at) {
    this.bytes = bytes;
    this.at = at;
  }

  public int position() {
    return at;
  }

  public int u8() {
    return bytes[at++] & 0xff;
  }

  public long varint() {
    long value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
      byte next = bytes[at++];
      value |= (long) (next & 0x7f) << shift;
      if (next >= 0) {
        return value;
      }
    }
    // The ninth byte has no continuation bit.
    return value | (long) u8() << 56;
  }

  /** A big-endian long. */
  public long fixed() {
    long value = 0;
    for (int i = 0; i < 8; i++) {
      value = value << 8 | u8();
    }
    return value;
  }

  /** A number of items that each take at least a byte. */
  int count() {
    long count = varint();
    if (count < 0 || count > bytes.length - at) {
      throw new IndexOutOfBoundsException("a count of " + count + " before offset " + at);
    }
    return (int) count;
  }

  /** An inline string; null for a null or pooled one. */
  String string() {
    int kind = u8();
    if (kind < 3) {
      if (kind == 2) {
        varint();
      }
      return kind == 1 ? "" : null;
    }
    int count = count();
    if (kind == 4) {
      char[] chars = new char[count];
      for (int i = 0; i < count; i++) {
        chars[i] = (char) varint();
      }
      return new String(chars);
    }
    at += count;
    return new String(
        bytes, at - count, count, kind == 3 ? StandardCharsets.UTF_8 : StandardCharsets.ISO_8859_1);
  }

  /** Reads a struct. Numbers and pool keys give their value, all else gives its offset. */
  long[] fields(Type type, long[] reuse) {
    Field[] fields = type.fields;
    long[] values =
        reuse != null && reuse.length >= fields.length ? reuse : new long[fields.length];
    for (int i = 0; i < fields.length; i++) {
      if (fields[i].isVarint) {
        values[i] = varint();
      } else {
        values[i] = at;
        skip(fields[i]);
      }
    }
    return values;
  }

  void skip(Type type) {
    switch (type.encoding) {
      case VARINT:
        varint();
        break;
      case STRING:
        skipString();
        break;
      case STRUCT:
        for (Field field : type.fields) {
          skip(field);
        }
        break;
      default:
        at += type.encoding.width;
    }
  }

  private void skip(Field field) {
    for (int left = field.isArray ? count() : 1; left > 0; left--) {
      if (field.isPooled) {
        varint();
      } else {
        skip(field.type);
      }
    }
  }

  private void skipString() {
    if (bytes[at] == 3 || bytes[at] == 5) {
      at++;
      int count = count();
      at += count;
    } else {
      string();
    }
  }
}
