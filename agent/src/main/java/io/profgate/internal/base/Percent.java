package io.profgate.internal.base;

import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.StringJoiner;

/** Percent-encoding of UTF-8. Unlike in a form, {@code +} is never a space. */
public final class Percent {
  private static final String HEX = "0123456789ABCDEF";

  private Percent() {}

  public static String encode(String text) {
    StringBuilder out = new StringBuilder(text.length());
    for (byte b : text.getBytes(StandardCharsets.UTF_8)) {
      if (b > 0 && (Character.isLetterOrDigit(b) || "-._~".indexOf(b) >= 0)) {
        out.append((char) b);
      } else {
        out.append('%').append(HEX.charAt(b >> 4 & 15)).append(HEX.charAt(b & 15));
      }
    }
    return out.toString();
  }

  /** A {@code %} without two hex digits after it stands for itself. */
  public static String decode(String text) {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    int size = 0;
    int at = 0;
    while (at < bytes.length) {
      boolean escape = bytes[at] == '%' && at + 2 < bytes.length;
      int value =
          escape
              ? Character.digit(bytes[at + 1], 16) << 4 | Character.digit(bytes[at + 2], 16)
              : -1;
      bytes[size++] = value < 0 ? bytes[at] : (byte) value;
      at += value < 0 ? 1 : 3;
    }
    return new String(bytes, 0, size, StandardCharsets.UTF_8);
  }

  /** Writes {@code key=value&key=value}. */
  public static String query(Map<String, String> pairs) {
    StringJoiner query = new StringJoiner("&");
    pairs.forEach((key, value) -> query.add(encode(key) + "=" + encode(value)));
    return query.toString();
  }

  /** Reads {@code key=value,key=value}. The exception quotes nothing, as values may be secret. */
  public static Map<String, String> pairs(String list) {
    Map<String, String> pairs = new LinkedHashMap<>();
    String[] items = list.split(",");
    for (int i = 0; i < items.length; i++) {
      String item = items[i].trim();
      int equals = item.indexOf('=');
      if (equals > 0) {
        pairs.put(
            decode(item.substring(0, equals).trim()), decode(item.substring(equals + 1).trim()));
      } else if (!item.isEmpty()) {
        throw new IllegalArgumentException(
            "item " + (i + 1) + " is not key=value; write a comma inside a value as %2C");
      }
    }
    return pairs;
  }
}
