package com.example.shop;

/** Sleeps. */
final class Payments {
  private Payments() {}

  static void authorize() {
    try {
      Thread.sleep(200);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
