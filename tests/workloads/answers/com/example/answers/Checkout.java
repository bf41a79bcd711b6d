package com.example.answers;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Five unlike methods that each take about a fifth of the CPU time, in a closed loop.
 *
 * <p>Arguments: the seconds to run, and optionally a method and the percent by which its work
 * grows. It prints the share of the time that each method took, by its own clock.
 */
public final class Checkout {
  private static final String[] METHODS = {"price", "search", "render", "sign", "validate"};
  private static final int[] USUAL_ROUNDS = {60, 60, 60, 60, 60};
  private static final Pattern ADDRESS = Pattern.compile("(\\w+)\\.(\\w+)@(\\w+)\\.example");
  private static final Random RANDOM = new Random();
  private static final int[] CATALOG = RANDOM.ints(256).toArray();
  private static final byte[] RECEIPT = new byte[4096];
  private static volatile long sink;

  private Checkout() {}

  public static void main(String[] args) throws NoSuchAlgorithmException {
    long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000;
    long[] spent = new long[METHODS.length];
    while (System.nanoTime() < end) {
      for (int i = 0; i < METHODS.length; i++) {
        boolean grows = args.length > 1 && args[1].equals(METHODS[i]);
        double rounds = USUAL_ROUNDS[i] * (grows ? 1 + Double.parseDouble(args[2]) / 100 : 1);
        long start = System.nanoTime();
        // Requests differ in size, so that the sampler's period cannot fall into step with them.
        handle(i, (int) (rounds * (0.5 + RANDOM.nextDouble()) + RANDOM.nextDouble()));
        spent[i] += System.nanoTime() - start;
      }
    }
    double total = Arrays.stream(spent).sum();
    for (int i = 0; i < METHODS.length; i++) {
      System.out.println(METHODS[i] + " " + spent[i] / total);
    }
  }

  static void handle(int method, int rounds) throws NoSuchAlgorithmException {
    if (method == 0) {
      price(rounds);
    } else if (method == 1) {
      search(rounds);
    } else if (method == 2) {
      render(rounds);
    } else if (method == 3) {
      sign(rounds);
    } else {
      validate(rounds);
    }
  }

  static void price(int rounds) {
    long sum = sink;
    for (int i = 0; i < rounds * 6000; i++) {
      sum = sum * 31 + (sum >>> 7) + i;
    }
    sink = sum;
  }

  static void search(int rounds) {
    for (int i = 0; i < rounds * 3; i++) {
      int[] found = CATALOG.clone();
      Arrays.sort(found);
      sink += found[i % found.length];
    }
  }

  static void render(int rounds) {
    Map<String, Integer> lines = new HashMap<>();
    for (int i = 0; i < rounds * 200; i++) {
      lines.merge("item " + i % 50, i, Integer::sum);
    }
    sink += lines.size();
  }

  static void sign(int rounds) throws NoSuchAlgorithmException {
    MessageDigest digest = MessageDigest.getInstance("MD5");
    for (int i = 0; i < rounds; i++) {
      sink += digest.digest(RECEIPT)[0];
    }
  }

  static void validate(int rounds) {
    for (int i = 0; i < rounds * 30; i++) {
      Matcher parts = ADDRESS.matcher("to ada.lovelace@engines.example");
      sink += parts.find() ? parts.end(2) : 0;
    }
  }
}
