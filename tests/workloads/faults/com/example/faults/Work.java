package com.example.faults;

import java.util.Collections;
import java.util.LinkedList;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Requests that compute, and those that are kept from it. */
@RestController
class Work {
  /** About a millisecond on a server of today. */
  private static final int STEPS = 500_000;

  private static final Pattern COUPON = Pattern.compile("(.*a){12}b");

  record Row(String article, double price, double weight) {}

  private final List<Object> cache = new LinkedList<>();
  private volatile long result;

  @GetMapping("/computing")
  void price() {
    long start = Truth.now();
    long state = start | 1;
    for (long step = (long) Truth.between(150, 250) * STEPS; step > 0; step--) {
      state ^= state << 13;
      state ^= state >>> 7;
      state ^= state << 17;
    }
    result = state;
    Truth.waited("cpu", "Work#price", "", start);
  }

  @GetMapping("/regex")
  void validate() {
    long start = Truth.now();
    while (System.nanoTime() < start + 150_000_000) {
      result += COUPON.matcher("a".repeat(16)).matches() ? 1 : 0;
    }
    Truth.waited("cpu", "Work#validate", "", start);
  }

  /** Spring writes the rows after this returns, so no method of the application is on the stack. */
  @GetMapping("/json")
  List<Row> rows() {
    return Collections.nCopies(400_000, new Row("article", Math.PI, Math.E));
  }

  /** A long list makes a full collection slow, since one thread must follow it. */
  @GetMapping("/purge")
  void purge() {
    while (cache.size() < 3_000_000) {
      cache.add(new Object());
    }
    long start = Truth.now();
    System.gc();
    Truth.held("Work#purge", "heap", start);
  }

  @GetMapping("/gc")
  void ping() throws InterruptedException {
    long start = Truth.now();
    Thread.sleep(25);
    Truth.waited("gc", "Work#ping", "heap", start);
  }

  /** It needs 40 ms of a core, and gets only a part of one. */
  @GetMapping({"/busy-host", "/throttled"})
  void score() {
    long start = Truth.now();
    long state = start | 1;
    for (long step = 40L * STEPS; step > 0; step--) {
      state ^= state << 13;
      state ^= state >>> 7;
      state ^= state << 17;
    }
    result = state;
    Truth.waited("cpu_wait", "Work#score", "", start);
  }

  /** On virtual threads, a few of these take every carrier. */
  @GetMapping("/crunch")
  void crunch() {
    long end = System.nanoTime() + Truth.between(300, 500) * 1_000_000L;
    while (System.nanoTime() < end) {
      Thread.onSpinWait();
    }
  }

  @GetMapping("/no-carrier")
  void poll() throws InterruptedException {
    long start = Truth.now();
    Thread.sleep(30);
    Truth.waited("cpu_wait", "Work#poll", "", start);
  }
}
