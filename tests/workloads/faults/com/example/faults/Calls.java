package com.example.faults;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Requests that wait for other services, other threads or the clock. */
@RestController
class Calls {
  private final JdbcTemplate database;
  private final RestClient carrier;
  private final int carrierPort;
  private final Executor helpers = Executors.newCachedThreadPool();
  private final ScheduledExecutorService timer = Executors.newScheduledThreadPool(1);

  Calls(Backends backends) {
    database = backends.pool(8);
    carrierPort = backends.servicePort();
    carrier = RestClient.create("http://127.0.0.1:" + carrierPort);
  }

  @GetMapping("/slow-service")
  void askCarrier() {
    long start = Truth.now();
    carrier.get().uri("/{millis}/rates", Truth.between(120, 300)).retrieve().body(String.class);
    Truth.waited("remote", "Calls#askCarrier", "", start);
  }

  @GetMapping("/slow-query")
  void sumSales() {
    long start = Truth.now();
    database.queryForList("SELECT PAUSE(?)", Truth.between(120, 300));
    Truth.waited("remote", "Calls#sumSales", "", start);
  }

  @GetMapping("/query-loop")
  void listLines() {
    long start = Truth.now();
    for (int line = Truth.between(80, 120); line > 0; line--) {
      database.queryForList("SELECT PAUSE(1), ?", line);
    }
    Truth.waited("repeated_calls", "Calls#listLines", "", start);
  }

  @GetMapping("/request-loop")
  void trackParcels() {
    long start = Truth.now();
    for (int parcel = Truth.between(15, 25); parcel > 0; parcel--) {
      carrier.get().uri("/8/parcels/{id}", parcel).retrieve().body(String.class);
    }
    Truth.waited("repeated_calls", "Calls#trackParcels", "", start);
  }

  @GetMapping("/socket")
  void askMainframe() throws IOException {
    long start = Truth.now();
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), carrierPort)) {
      String request = "GET /" + Truth.between(120, 300) + "/\r\n\r\n";
      socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
      socket.getInputStream().readNBytes(1);
    }
    Truth.waited("io", "Calls#askMainframe", "", start);
  }

  @GetMapping("/back-off")
  void retry() throws InterruptedException {
    long start = Truth.now();
    for (int millis = Truth.between(15, 30); millis < 150; millis *= 2) {
      Thread.sleep(millis);
    }
    Truth.waited("sleep", "Calls#retry", "", start);
  }

  @GetMapping("/latch")
  void awaitApproval() throws InterruptedException {
    CountDownLatch approved = new CountDownLatch(1);
    long start = Truth.now();
    timer.schedule(approved::countDown, Truth.between(120, 300), TimeUnit.MILLISECONDS);
    approved.await();
    Truth.waited("wait", "Calls#awaitApproval", "", start);
  }

  /** Its three tasks run side by side, so only the slowest counts. */
  @GetMapping("/slowest-task")
  void gather() {
    CompletableFuture.allOf(
            CompletableFuture.runAsync(this::fetchQuickPart, helpers),
            CompletableFuture.runAsync(this::fetchSlowPart, helpers),
            CompletableFuture.runAsync(this::fetchQuickPart, helpers))
        .join();
  }

  private void fetchQuickPart() {
    LockSupport.parkNanos(Truth.between(100, 130) * 1_000_000L);
  }

  private void fetchSlowPart() {
    long start = Truth.now();
    LockSupport.parkNanos(Truth.between(160, 220) * 1_000_000L);
    Truth.waited("sleep", "Calls#fetchSlowPart", "", start);
  }

  /** No fault: its parts only vary, as those of any request do. */
  @GetMapping("/calm")
  void browse() {
    database.queryForList("SELECT PAUSE(?)", Truth.between(5, 25));
    carrier.get().uri("/{millis}/rates", Truth.between(10, 40)).retrieve().body(String.class);
  }
}
