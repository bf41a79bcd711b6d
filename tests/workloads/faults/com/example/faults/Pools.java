package com.example.faults;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import javax.sql.DataSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Pooled things and threads that some requests keep for long, and others wait for. */
@RestController
class Pools {
  private final DataSource connections;
  private final Semaphore renderers = new Semaphore(2, true);
  private final BlockingQueue<String> translators =
      new ArrayBlockingQueue<>(2, true, List.of("one", "two"));
  private final ExecutorService workers = Executors.newFixedThreadPool(2);

  Pools(Backends backends) {
    connections = backends.pool(4).getDataSource();
  }

  @GetMapping("/export")
  void slowExport() throws SQLException, InterruptedException {
    try (Connection connection = connections.getConnection()) {
      long start = Truth.now();
      connection.createStatement().execute("SELECT 1");
      Thread.sleep(Truth.between(700, 1300));
      Truth.held("Pools#slowExport", "connections", start);
    }
  }

  @GetMapping("/database-pool")
  void count() throws SQLException {
    long start = Truth.now();
    try (Connection connection = connections.getConnection()) {
      Truth.waited("pool", "Pools#count", "connections", start);
      connection.createStatement().execute("SELECT 2");
    }
  }

  @GetMapping("/render")
  void renderPoster() throws InterruptedException {
    renderers.acquire();
    long start = Truth.now();
    Thread.sleep(Truth.between(400, 800));
    Truth.held("Pools#renderPoster", "renderers", start);
    renderers.release();
  }

  @GetMapping("/semaphore")
  void renderIcon() throws InterruptedException {
    long start = Truth.now();
    renderers.acquire();
    Truth.waited("pool", "Pools#renderIcon", "renderers", start);
    renderers.release();
  }

  @GetMapping("/translate")
  void translateBook() throws InterruptedException {
    String translator = translators.take();
    long start = Truth.now();
    Thread.sleep(Truth.between(400, 800));
    Truth.held("Pools#translateBook", "translators", start);
    translators.add(translator);
  }

  @GetMapping("/own-pool")
  void translateWord() throws InterruptedException {
    long start = Truth.now();
    String translator = translators.take();
    Truth.waited("pool", "Pools#translateWord", "translators", start);
    translators.add(translator);
  }

  @GetMapping("/report")
  void orderReport() throws InterruptedException, ExecutionException {
    workers.submit(this::buildReport).get();
  }

  private Void buildReport() throws InterruptedException {
    long start = Truth.now();
    Thread.sleep(Truth.between(200, 400));
    Truth.held("Pools#buildReport", "workers", start);
    return null;
  }

  @GetMapping("/executor")
  void awaitThumbnail() throws InterruptedException, ExecutionException {
    long start = Truth.now();
    workers.submit(() -> Truth.waited("queue", "Pools#awaitThumbnail", "workers", start)).get();
  }
}
