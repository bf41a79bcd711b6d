package com.example.faults;

import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.h2.tools.Server;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;

/** A database and a web service behind real sockets, on threads that no request runs on. */
@Component
class Backends {
  private static final byte[] REPLY =
      "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok".getBytes(StandardCharsets.US_ASCII);

  private final ServerSocket service = new ServerSocket(0, 100, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final String databaseUrl;

  Backends() throws IOException, SQLException {
    System.setProperty("h2.bindAddress", "127.0.0.1");
    Server database = Server.createTcpServer("-tcpPort", "0", "-ifNotExists").start();
    databaseUrl = "jdbc:h2:tcp://127.0.0.1:" + database.getPort() + "/mem:shop;DB_CLOSE_DELAY=-1";
    pool(1).execute("CREATE ALIAS PAUSE FOR 'java.lang.Thread.sleep(long)'");
    threads.execute(this::accept);
  }

  /** A new pool of connections, with a function PAUSE(milliseconds). */
  final JdbcTemplate pool(int size) {
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(databaseUrl);
    pool.setMaximumPoolSize(size);
    return new JdbcTemplate(pool);
  }

  /** It answers {@code GET /MILLISECONDS/...} after that long. */
  int servicePort() {
    return service.getLocalPort();
  }

  private void accept() {
    try {
      while (!service.isClosed()) {
        Socket socket = service.accept();
        threads.submit(() -> answer(socket));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Void answer(Socket socket) throws IOException, InterruptedException {
    try (socket) {
      BufferedReader in =
          new BufferedReader(
              new InputStreamReader(socket.getInputStream(), StandardCharsets.US_ASCII));
      int millis = 0;
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        if (line.startsWith("GET /")) {
          millis = Integer.parseInt(line.split("/")[1]);
        } else if (line.isEmpty()) {
          Thread.sleep(millis);
          socket.getOutputStream().write(REPLY);
        }
      }
    }
    return null;
  }
}
