package com.example.orders;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** The shop's back office, with three planted faults. It knows nothing of profgate. */
public final class Server {
  private Server() {}

  public static void main(String[] args) throws IOException, SQLException {
    Orders orders = new Orders();
    Stock stock = new Stock();
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
    HttpServer server = HttpServer.create(address, 0);
    server.createContext("/count", exchange -> reply(exchange, orders::count));
    server.createContext("/export", exchange -> reply(exchange, orders::slowExport));
    server.createContext("/list", exchange -> reply(exchange, orders::listWithTotals));
    server.createContext("/reserve", exchange -> reply(exchange, stock::reserve));
    server.createContext("/audit", exchange -> reply(exchange, stock::audit));
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
    System.out.println("The back office is open on port " + args[0]);
  }

  private static void reply(HttpExchange exchange, Callable<Long> work) throws IOException {
    try (exchange) {
      byte[] body = (work.call() + "\n").getBytes(StandardCharsets.UTF_8);
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
    } catch (Exception e) {
      throw new IOException(e);
    }
  }
}
