package com.example.service;

import com.example.measured.Meter;
import com.example.measured.Work;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Endpoints that take from 5 ms to a second, each in its own way. */
@RestController
class Orders {
  private static final int CUSTOMERS = 20;

  private final Purchases purchases;
  private final ObjectMapper json;
  private final RestClient carrier;
  private final Lock shelf = new ReentrantLock();
  private volatile List<Purchase> latest = List.of();
  private volatile String document = "";

  Orders(Purchases purchases, ObjectMapper json, @Value("${server.port}") int port) {
    this.purchases = purchases;
    this.json = json;
    carrier = RestClient.create("http://127.0.0.1:" + port);
  }

  void stock() {
    List<Purchase> rows = new ArrayList<>();
    for (int i = 0; i < 100 * CUSTOMERS; i++) {
      Purchase purchase = new Purchase();
      purchase.customer = i % CUSTOMERS;
      purchase.article = "article " + i;
      purchase.cents = i;
      rows.add(purchase);
    }
    purchases.saveAll(rows);
  }

  @GetMapping("/price")
  String price() {
    Meter.measure("Orders.computePrice", this::computePrice);
    return "priced";
  }

  @GetMapping("/history")
  List<Purchase> history() {
    Meter.measure("Orders.loadHistory", this::loadHistory);
    return latest;
  }

  @GetMapping("/report")
  int report() {
    Meter.measure("Orders.writeReport", this::writeReport);
    return document.length();
  }

  @GetMapping("/quote")
  String quote() {
    Meter.measure("Orders.askCarrier", this::askCarrier);
    return "quoted";
  }

  /** The downstream service, which is this one again. */
  @GetMapping("/rates")
  String rates() {
    Work.pause(Work.between(30_000, 70_000));
    return "rates";
  }

  @GetMapping("/reserve")
  String reserve() {
    Meter.measure("Orders.lockShelf", this::lockShelf);
    try {
      Work.pause(Work.between(10_000, 30_000));
    } finally {
      shelf.unlock();
    }
    return "reserved";
  }

  @GetMapping("/export")
  String export() {
    Meter.measure("Orders.awaitExport", this::awaitExport);
    return "exported";
  }

  private void computePrice() {
    Work.compute(Work.between(3000, 7000));
  }

  private void loadHistory() {
    latest = purchases.findByCustomer(Work.between(0, CUSTOMERS - 1));
  }

  private void writeReport() {
    try {
      for (int i = 0; i < 300; i++) {
        document = json.writeValueAsString(latest);
      }
    } catch (JsonProcessingException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void askCarrier() {
    carrier.get().uri("/rates").retrieve().body(String.class);
  }

  private void lockShelf() {
    shelf.lock();
  }

  private void awaitExport() {
    Work.pause(1_000_000);
  }
}
