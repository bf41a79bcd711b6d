package io.profgate.internal.upload;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Percent;
import io.profgate.internal.base.Startup;
import io.profgate.internal.settings.SettingSources;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.Collections;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Uploads to a socket that the test answers by hand. */
final class UploaderTest {
  private final Uploader uploader = new Uploader();
  private final long droppedBefore = Counter.CHUNKS_DROPPED.get();
  private ServerSocket server;

  @BeforeEach
  void listen() throws IOException {
    server = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"));
    server.setSoTimeout(60_000);
  }

  @AfterEach
  void close() throws IOException {
    uploader.close(System.nanoTime());
    server.close();
  }

  private HttpSender sender(String timeout) {
    String options =
        "proxy=none,upload.timeout="
            + timeout
            + ",endpoint=http://127.0.0.1:"
            + server.getLocalPort();
    return new HttpSender(
        new SettingSources(Percent.pairs(options), new Properties(), Collections.emptyMap()).load(),
        new Startup(0, null));
  }

  /** A body that is one letter, over and over, and then a full stop. */
  private static Payload payload(char letter, int size) {
    byte[] body = new byte[size];
    Arrays.fill(body, (byte) letter);
    body[size - 1] = '.';
    return new Payload(body, Collections.emptyMap(), 0, 0);
  }

  private static char readLetter(Socket socket) throws IOException {
    InputStream in = socket.getInputStream();
    StringBuilder request = new StringBuilder();
    while (request.indexOf("\r\n\r\n") < 0 || request.charAt(request.length() - 1) != '.') {
      int next = in.read();
      assertNotEquals(-1, next);
      request.append((char) next);
    }
    return request.charAt(request.length() - 2);
  }

  private char answer(String reply) throws IOException {
    try (Socket socket = server.accept()) {
      char letter = readLetter(socket);
      socket.getOutputStream().write((reply + "\r\n\r\n").getBytes(StandardCharsets.UTF_8));
      return letter;
    }
  }

  @ParameterizedTest
  @CsvSource({
    "HTTP/1.1 200 OK,b,0",
    "HTTP/1.1 400 No,b,1",
    "HTTP/1.1 401 No,b,1",
    "HTTP/1.1 413 No,b,1",
    "HTTP/1.1 301 No,b,1",
    "HTTP/1.1 429 Later,a,0",
    "HTTP/1.1 503 Later,a,0",
    "SSH-2.0,a,0"
  })
  void statusDecidesBetweenRetryAndDrop(String reply, char next, long dropped) throws IOException {
    uploader.configure(sender("1m"), 1000, 0);
    uploader.offer(payload('a', 10));
    uploader.offer(payload('b', 10));

    assertEquals('a', answer(reply));
    try (Socket second = server.accept()) {
      assertEquals(next, readLetter(second));
      assertEquals(dropped, Counter.CHUNKS_DROPPED.get() - droppedBefore);
    }
  }

  @Test
  void retryWaitsAsLongAsTheServerAsks() throws IOException {
    uploader.configure(sender("1m"), 1000, 0);
    long before = System.nanoTime();
    uploader.offer(payload('a', 10));

    answer("HTTP/1.1 429 Later\r\nretry-after: 1");
    answer("HTTP/1.1 200 OK");

    assertTrue(System.nanoTime() - before >= 1_000_000_000);
  }

  @Test
  void retryAfterMayBeADate() throws IOException {
    String date = DateTimeFormatter.RFC_1123_DATE_TIME.format(ZonedDateTime.now().plusYears(1));
    byte[] head =
        ("HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 503 X\r\nRetry-After: " + date + "\r\n\r\n")
            .getBytes(StandardCharsets.UTF_8);

    assertEquals(
        TimeUnit.MINUTES.toNanos(10),
        HttpReply.readHead(new ByteArrayInputStream(head)).retryAfterNanos());
  }

  @Test
  void fullQueueDropsTheOldestAndCountsEachOnce() throws IOException {
    uploader.configure(sender("1m"), 250, 0);
    uploader.offer(payload('a', 100));
    try (Socket held = server.accept()) {
      readLetter(held);
      for (char letter = 'b'; letter <= 'e'; letter++) {
        uploader.offer(payload(letter, 100));
      }
    }

    assertEquals('d', answer("HTTP/1.1 200 OK"));
    assertEquals('e', answer("HTTP/1.1 200 OK"));
    assertEquals(3, Counter.CHUNKS_DROPPED.get() - droppedBefore);
  }

  @Test
  void chunkIsGivenUpAfterTheLastAttempt() throws IOException {
    uploader.configure(sender("1m"), 1000, 2);
    uploader.offer(payload('a', 10));
    uploader.offer(payload('b', 10));

    assertEquals(
        "aab",
        "" + answer("HTTP/1.1 500 X") + answer("HTTP/1.1 500 X") + answer("HTTP/1.1 200 OK"));
  }

  @Test
  void serverThatNeverReadsIsTimedOut() throws IOException {
    long failedBefore = Counter.UPLOADS_FAILED.get();
    uploader.configure(sender("200ms"), 1000, 0);
    uploader.offer(payload('a', 64 << 20));

    try (Socket deaf = server.accept()) {
      long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(1);
      while (Counter.UPLOADS_FAILED.get() == failedBefore && System.nanoTime() < deadline) {
        LockSupport.parkNanos(20_000_000);
        uploader.watch();
      }
      assertTrue(Counter.UPLOADS_FAILED.get() > failedBefore);
    }
  }

  @Test
  void backoffGrowsToItsLimitAndIsSpread() {
    Set<Long> waits =
        Stream.generate(() -> Uploader.backoffNanos(1000, 0))
            .limit(100)
            .collect(Collectors.toSet());

    assertTrue(Uploader.backoffNanos(1, 0) < 500_000_000);
    assertTrue(
        waits.size() > 90 && Collections.min(waits) >= 15e9 && Collections.max(waits) <= 30e9);
  }
}
