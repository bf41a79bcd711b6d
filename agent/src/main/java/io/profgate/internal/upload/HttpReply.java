package io.profgate.internal.upload;

import io.profgate.internal.base.Log;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;

/** An HTTP/1.1 response: its status, its headers, and the start of its body. */
final class HttpReply {
  private static final int MAX_LINE = 8192;
  private static final int MAX_HEADERS = 200;
  private static final int MAX_TEXT = 400;
  private static final long MAX_RETRY_AFTER_SECONDS = 600;

  final int status;
  private final Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  private HttpReply(InputStream in) throws IOException {
    String first = line(in);
    if (!first.matches("HTTP/1\\.\\d \\d{3}( .*)?")) {
      throw new IOException("the reply is not HTTP/1.1; is this the jfr receiver's port?");
    }
    status = Integer.parseInt(first.substring(9, 12));
    int count = 0;
    for (String header = line(in); !header.isEmpty(); header = line(in)) {
      if (++count > MAX_HEADERS) {
        throw new IOException("the reply has more than " + MAX_HEADERS + " headers");
      }
      String[] parts = header.split(":", 2);
      headers.put(parts[0].trim(), parts.length > 1 ? parts[1].trim() : "");
    }
  }

  /** Reads up to the body, and no further. */
  static HttpReply readHead(InputStream in) throws IOException {
    HttpReply reply = new HttpReply(in);
    while (reply.status < 200) {
      reply = new HttpReply(in);
    }
    return reply;
  }

  /** As much of the body as fits a log line. The status stands even if this cannot be read. */
  String readText(InputStream in) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    try {
      long length =
          status == 204
              ? 0
              : Long.parseLong(headers.getOrDefault("Content-Length", String.valueOf(MAX_TEXT)));
      if (headers.containsKey("Transfer-Encoding")) {
        length = Long.parseLong(line(in).split(";")[0].trim(), 16);
      }
      while (text.size() < Math.min(length, MAX_TEXT)) {
        int next = in.read();
        if (next < 0) {
          break;
        }
        text.write(next);
      }
    } catch (IOException | NumberFormatException e) {
      Log.debug("cannot read the reply's body: " + e);
    }
    return new String(text.toByteArray(), StandardCharsets.UTF_8).trim();
  }

  /** The wait that the server asked for, as seconds or as a date; 0 if none. */
  long retryAfterNanos() {
    String value = headers.getOrDefault("Retry-After", "0");
    try {
      long seconds =
          value.matches("\\d{1,18}")
              ? Long.parseLong(value)
              : ZonedDateTime.parse(value, DateTimeFormatter.RFC_1123_DATE_TIME).toEpochSecond()
                  - Instant.now().getEpochSecond();
      return TimeUnit.SECONDS.toNanos(Math.max(0, Math.min(seconds, MAX_RETRY_AFTER_SECONDS)));
    } catch (DateTimeParseException e) {
      return 0;
    }
  }

  private static String line(InputStream in) throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new IOException("the connection closed without a whole reply");
      }
      if (line.length() == MAX_LINE) {
        throw new IOException("the reply has a line above " + MAX_LINE + " bytes");
      }
      line.append((char) next);
    }
    return line.toString().trim();
  }
}
