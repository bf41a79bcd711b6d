package com.example.measured;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Exceptions and socket reads, far more than the JDK's throttles let through. */
final class Events {
  private static volatile Object caught;

  private Events() {}

  static void raise(int seconds) throws IOException, InterruptedException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket server = new ServerSocket(0, 1, loopback);
        Socket client = new Socket(loopback, server.getLocalPort());
        Socket peer = server.accept()) {
      client.setTcpNoDelay(true);
      peer.setTcpNoDelay(true);
      Thread echo = new Thread(() -> echo(peer));
      echo.setDaemon(true);
      echo.start();
      new Work.Loops(seconds)
          .add("thrower", 1, Events::throwing)
          .add("reader", 1, () -> Meter.measure("Events.reading", () -> reading(client)))
          .await();
    }
  }

  static void throwing() {
    for (int i = Work.between(5, 15); i > 0; i--) {
      caught = new IllegalStateException();
      Meter.add("exception", "Events.throwing", 1);
    }
    Work.pause(1000);
  }

  static void reading(Socket socket) {
    try {
      socket.getOutputStream().write(1);
      socket.getInputStream().read();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void echo(Socket socket) {
    try {
      while (socket.getInputStream().read() >= 0) {
        Work.pause(1500);
        socket.getOutputStream().write(1);
      }
    } catch (IOException closed) {
      caught = closed;
    }
  }
}
