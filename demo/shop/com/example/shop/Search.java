package com.example.shop;

import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Quick, unless its index is stale. Building that keeps the garbage collector busy. */
final class Search {
  private static final int PRODUCTS = 80_000;

  private volatile NavigableMap<String, Integer> index = new TreeMap<>();

  void rebuildIndex() {
    NavigableMap<String, Integer> fresh = new TreeMap<>();
    for (int product = 0; product < PRODUCTS; product++) {
      fresh.put(String.format("tea %x", product * 0x9e3779b1), product);
    }
    index = fresh;
  }

  String find(String words) {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(60));
    String found = index.ceilingKey(words);
    return found == null ? "plain tea" : found;
  }

  /** New in version 2, and the reason why that is slower. */
  static String highlight(String result) {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(70);
    String marked = result;
    while (System.nanoTime() < deadline) {
      marked = result.replaceAll("(tea|coffee|cocoa)", "*$1*");
    }
    return marked;
  }
}
