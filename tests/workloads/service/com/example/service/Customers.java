package com.example.service;

import com.example.measured.Work;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/** The load. It uses plain sockets, so that a tracing agent makes no spans of it. */
@Component
class Customers {
  private final int port;

  Customers(@Value("${server.port}") int port) {
    this.port = port;
  }

  void visit(int seconds) throws InterruptedException {
    new Work.Loops(seconds)
        .add("pricing", 2, () -> get("/price", 20))
        .add("browsing", 1, () -> get("/history", 20))
        .add("reporting", 1, () -> get("/report", 50))
        .add("quoting", 2, () -> get("/quote", 50))
        .add("reserving", 3, () -> get("/reserve", 20))
        .add("exporting", 1, () -> get("/export", 100))
        .await();
  }

  private void get(String path, int pauseMillis) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      OutputStream out = socket.getOutputStream();
      out.write(("GET " + path + " HTTP/1.0\r\n\r\n").getBytes(StandardCharsets.US_ASCII));
      String reply = new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (!reply.startsWith("HTTP/1.1 200")) {
        throw new IOException(path + " gave " + reply);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Work.pause(Work.between(0, 2000 * pauseMillis));
  }
}
