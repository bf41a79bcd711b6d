package com.example.shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Executors;

/** A small HTTP shop with slow methods. It knows nothing of OpenTelemetry or profgate. */
public final class Shop {
  private static final Integer VERSION = Integer.getInteger("shop.version");

  private final Inventory inventory = new Inventory();
  private final Search search = new Search();
  private final Shipping shipping;

  private Shop(int port) {
    shipping = new Shipping("http://127.0.0.1:" + port + "/rates");
  }

  public static void main(String[] args) throws IOException {
    int port = args.length > 0 ? Integer.parseInt(args[0]) : 8080;
    Shop shop = new Shop(port);
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    server.createContext("/checkout", shop::checkout);
    server.createContext("/search", shop::search);
    server.createContext("/rates", Shop::rates);
    server.createContext("/catalog", exchange -> reply(exchange, "tea, coffee, cocoa"));
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
    if (VERSION != null) {
      Reports.schedule();
    }
    System.out.println("The shop is open on port " + port);
  }

  private void checkout(HttpExchange exchange) throws IOException {
    long cents = Pricing.applyDiscounts(12_000);
    String query = exchange.getRequestURI().getQuery();
    if (query != null && query.startsWith("coupon=")) {
      cents -= Coupons.validate(query.substring("coupon=".length()));
    }
    inventory.reserve();
    cents += shipping.quote();
    if ("customer=new".equals(exchange.getRequestURI().getQuery())) {
      Fraud.review();
    }
    Payments.authorize();
    reply(exchange, Invoices.render(cents));
  }

  private void search(HttpExchange exchange) throws IOException {
    if ("fresh".equals(exchange.getRequestURI().getQuery())) {
      search.rebuildIndex();
    }
    String result = search.find("tea");
    reply(exchange, VERSION != null && VERSION >= 2 ? Search.highlight(result) : result);
  }

  private static void rates(HttpExchange exchange) throws IOException {
    reply(exchange, Long.toString(Math.min(Carriers.askPost(), Carriers.askCourier())));
  }

  private static void reply(HttpExchange exchange, String text) throws IOException {
    byte[] body = (text + "\n").getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(200, body.length);
    try (OutputStream out = exchange.getResponseBody()) {
      out.write(body);
    }
  }
}
