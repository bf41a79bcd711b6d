package com.example.faults;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/**
 * The customers. They use plain sockets, so that a tracing agent makes no spans of them. Faults
 * that would disturb the others, by taking the cores or the carriers, have rounds of their own.
 */
@Component
class Load {
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  /** Customers that each ask for a path, and then pause for up to so long. */
  private record Crowd(String path, int size, int mostPauseMillis) {}

  private static final Map<String, List<Crowd>> ROUNDS =
      Map.of(
          "waits",
          List.of(
              new Crowd("/export", 4, 5),
              new Crowd("/database-pool", 2, 150),
              new Crowd("/render", 2, 5),
              new Crowd("/semaphore", 2, 150),
              new Crowd("/translate", 2, 5),
              new Crowd("/own-pool", 2, 150),
              new Crowd("/restock", 1, 60),
              new Crowd("/reentrant-lock", 2, 150),
              new Crowd("/reprice", 1, 60),
              new Crowd("/read-lock", 2, 150),
              new Crowd("/report", 3, 5),
              new Crowd("/executor", 2, 150),
              new Crowd("/slow-service", 1, 50),
              new Crowd("/slow-query", 1, 50),
              new Crowd("/socket", 1, 50),
              new Crowd("/back-off", 1, 50),
              new Crowd("/latch", 1, 50),
              new Crowd("/slowest-task", 1, 50)),
          "monitors",
          List.of(new Crowd("/audit", 1, 60), new Crowd("/monitor", 1, 100)),
          "job",
          List.of(new Crowd("/start-job", 1, 60), new Crowd("/job-lock", 2, 100)),
          "loops",
          List.of(new Crowd("/query-loop", 1, 50), new Crowd("/request-loop", 1, 50)),
          "work",
          List.of(new Crowd("/computing,/regex,/json", 1, 20)),
          "pauses",
          List.of(new Crowd("/purge", 1, 600), new Crowd("/gc", 3, 2)),
          "cores",
          List.of(new Crowd("", 6 * CORES, 0), new Crowd("/busy-host", 1, 50)),
          "carriers",
          List.of(new Crowd("/crunch", CORES, 200), new Crowd("/no-carrier", 3, 10)),
          "quota",
          List.of(new Crowd("/throttled", 1, 50)),
          "calm",
          List.of(new Crowd("/calm", 4, 20)));

  private final int port;

  Load(@Value("${server.port}") int port) {
    this.port = port;
  }

  /** Loading a path's classes would be a fault of its own. */
  void warmUp(List<String> rounds) throws InterruptedException {
    for (String round : rounds) {
      run(round, 0);
    }
  }

  void run(String round, int seconds) throws InterruptedException {
    long end = System.nanoTime() + seconds * 1_000_000_000L;
    List<Thread> threads = new ArrayList<>();
    for (Crowd crowd : ROUNDS.get(round)) {
      for (int i = 0; i < crowd.size(); i++) {
        threads.add(new Thread(() -> visitUntil(crowd, end), "customer"));
      }
    }
    threads.forEach(Thread::start);
    for (Thread thread : threads) {
      thread.join();
    }
  }

  /** A crowd with no path only takes cores. */
  private void visitUntil(Crowd crowd, long end) {
    do {
      for (String path : crowd.path().isEmpty() ? new String[0] : crowd.path().split(",")) {
        get(path);
        LockSupport.parkNanos(Truth.between(0, 1000 * crowd.mostPauseMillis()) * 1000L);
      }
    } while (System.nanoTime() < end);
  }

  private void get(String path) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      String request = "GET " + path + " HTTP/1.0\r\n\r\n";
      socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
      InputStream reply = socket.getInputStream();
      String status = new String(reply.readNBytes(12), StandardCharsets.US_ASCII);
      reply.transferTo(OutputStream.nullOutputStream());
      if (!status.equals("HTTP/1.1 200")) {
        throw new IOException(path + " gave " + status);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
