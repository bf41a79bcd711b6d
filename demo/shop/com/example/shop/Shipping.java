package com.example.shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.util.Scanner;

/** Calls a second endpoint. */
final class Shipping {
  private final URI rates;

  Shipping(String rates) {
    this.rates = URI.create(rates);
  }

  long quote() throws IOException {
    try (InputStream in = rates.toURL().openConnection(Proxy.NO_PROXY).getInputStream();
        Scanner answer = new Scanner(in, "UTF-8")) {
      return answer.nextLong();
    }
  }
}
