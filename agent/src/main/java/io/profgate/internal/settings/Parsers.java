package io.profgate.internal.settings;

import io.profgate.internal.base.Percent;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns text into values. A refusal is an {@link IllegalArgumentException} that says what fits. */
final class Parsers {
  private static final Pattern AMOUNT = Pattern.compile("(\\d{1,18}(?:\\.\\d{1,9})?)\\s*([a-z]*)");
  private static final List<String> TIME_UNITS = Arrays.asList("ns", "us", "ms", "s", "m", "h");
  private static final double[] TIME_UNIT_NANOS = {1, 1e3, 1e6, 1e9, 60e9, 3600e9};
  private static final Pattern HEADER_NAME = Pattern.compile("[\\w!#$%&'*+.^`|~-]+");
  private static final List<String> OWN_HEADERS =
      Arrays.asList(
          "content-length", "content-encoding", "content-type", "transfer-encoding", "connection");
  private static final List<String> OWN_PROFILER_ARGS =
      Arrays.asList(
          "start",
          "resume",
          "stop",
          "dump",
          "status",
          "list",
          "version",
          "metrics",
          "file",
          "jfropts",
          "jfrsync",
          "clock",
          "chunktime",
          "chunksize",
          "loop",
          "timeout",
          "collapsed",
          "flamegraph",
          "tree",
          "otlp",
          "flat",
          "traces");

  private Parsers() {}

  static void require(boolean condition, String expected) {
    if (!condition) {
      throw new IllegalArgumentException("expected " + expected);
    }
  }

  static Boolean flag(String text) {
    return choice("true", "false").apply(text).equals("true");
  }

  static Function<String, String> choice(String... names) {
    return text -> {
      String name = text.toLowerCase(Locale.ROOT);
      require(Arrays.asList(names).contains(name), "one of " + String.join(", ", names));
      return name;
    };
  }

  static Function<String, Integer> integer(int min, int max) {
    return text -> {
      int value = text.matches("-?\\d{1,9}") ? Integer.parseInt(text) : Integer.MIN_VALUE;
      require(value >= min && value <= max, "a whole number from " + min + " to " + max);
      return value;
    };
  }

  static Double ratio(String text) {
    double value = text.matches("\\d*\\.?\\d+") ? Double.parseDouble(text) : 0;
    require(value > 0 && value <= 1, "a number above 0 and up to 1");
    return value;
  }

  /** A duration, in nanoseconds. */
  static Function<String, Long> duration(String min, String max) {
    return text -> {
      double value = nanos(text);
      require(
          value >= nanos(min) && value <= nanos(max),
          "a duration from " + min + " to " + max + ", with its unit");
      return Math.round(value);
    };
  }

  private static double nanos(String text) {
    Matcher amount = AMOUNT.matcher(text.toLowerCase(Locale.ROOT));
    int unit = amount.matches() ? TIME_UNITS.indexOf(amount.group(2)) : -1;
    if (unit < 0) {
      return text.equals("0") ? 0 : -1;
    }
    return Double.parseDouble(amount.group(1)) * TIME_UNIT_NANOS[unit];
  }

  /** A size, in bytes. */
  static Function<String, Long> size(String min, String max) {
    return text -> {
      double value = bytes(text);
      require(value >= bytes(min) && value <= bytes(max), "a size from " + min + " to " + max);
      return Math.round(value);
    };
  }

  private static double bytes(String text) {
    Matcher amount = AMOUNT.matcher(text.toLowerCase(Locale.ROOT));
    if (!amount.matches() || !amount.group(2).matches("([kmg]i?)?b?")) {
      return -1;
    }
    int power = amount.group(2).isEmpty() ? 0 : "bkmg".indexOf(amount.group(2).charAt(0));
    return Double.parseDouble(amount.group(1)) * (1L << 10 * power);
  }

  /** A URL with one of the schemes, or {@code none} as a URI without a host. */
  static Function<String, URI> url(String... schemes) {
    return text -> {
      String expected =
          "none, or a URL that starts with " + String.join(":// or ", schemes) + "://";
      try {
        URI url = new URI(text);
        require(
            text.equals("none")
                || Arrays.asList(schemes).contains(url.getScheme())
                    && url.getRawAuthority() != null
                    && url.getRawQuery() == null
                    && Address.of(url).port <= 65535,
            expected + " and has no query");
        return url;
      } catch (URISyntaxException e) {
        throw new IllegalArgumentException("expected " + expected, e);
      }
    };
  }

  /** A gateway's URL, or {@code file:} and the path of a folder. */
  static URI endpoint(String text) {
    if (!text.startsWith("file:")) {
      return url("http", "https").apply(text);
    }
    String path = text.substring("file:".length()).replaceFirst("^///", "/");
    require(!path.isEmpty() && !path.startsWith("//"), "a folder's path after file:");
    try {
      // Both constructors quote what a path may hold and a URL may not, such as a space.
      return path.startsWith("/") ? new URI("file", null, path, null) : new URI("file", path, null);
    } catch (URISyntaxException e) {
      throw new IllegalArgumentException("expected a folder's path after file:", e);
    }
  }

  static String headerValue(String text) {
    require(text.chars().noneMatch(Character::isISOControl), "text without control characters");
    return text;
  }

  /** Either {@code name=value,name=value} or a JSON object of strings. */
  static Map<String, String> headers(String text) {
    Map<String, String> headers = text.startsWith("{") ? jsonObject(text) : Percent.pairs(text);
    headers.forEach(
        (name, value) -> {
          require(HEADER_NAME.matcher(name).matches(), "header names without spaces or separators");
          require(
              !OWN_HEADERS.contains(name.toLowerCase(Locale.ROOT)),
              "none of " + OWN_HEADERS + ", which the agent sets");
          headerValue(value);
        });
    return headers;
  }

  private static Map<String, String> jsonObject(String text) {
    String string = "\\s*\"((?:[^\"\\\\]++|\\\\[\"\\\\/]|\\\\u\\p{XDigit}{4})*+)\"\\s*";
    Matcher member = Pattern.compile("\\G[{,]" + string + ":" + string).matcher(text);
    Map<String, String> members = new LinkedHashMap<>();
    int end = 1;
    while (member.find()) {
      members.put(unescape(member.group(1)), unescape(member.group(2)));
      end = member.end();
    }
    require(text.substring(end).trim().equals("}"), "a JSON object of strings");
    return members;
  }

  private static String unescape(String json) {
    Matcher escape = Pattern.compile("\\\\(?:u(.{4})|(.))").matcher(json);
    StringBuffer out = new StringBuffer();
    while (escape.find()) {
      String plain =
          escape.group(1) == null
              ? escape.group(2)
              : String.valueOf((char) Integer.parseInt(escape.group(1), 16));
      escape.appendReplacement(out, Matcher.quoteReplacement(plain));
    }
    return escape.appendTail(out).toString();
  }

  static String profilerArgs(String text) {
    for (String argument : text.split(",")) {
      String name = argument.split("=", -1)[0].trim();
      require(
          !OWN_PROFILER_ARGS.contains(name),
          "async-profiler arguments other than " + name + ", which the agent controls");
    }
    return text;
  }
}
