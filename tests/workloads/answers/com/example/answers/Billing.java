package com.example.answers;

import java.math.BigInteger;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Random;
import java.util.function.IntConsumer;

/**
 * As {@link Checkout}, but with five methods whose speed hardly depends on the JIT's choices, so
 * that two runs of the same code do cost the same.
 */
public final class Billing {
  private static final String[] METHODS = {"rate", "discount", "tax", "sign", "round"};
  private static final IntConsumer[] CALLS = {
    Billing::rate, Billing::discount, Billing::tax, Billing::sign, Billing::round
  };
  private static final Random RANDOM = new Random();
  private static final BigInteger AMOUNT = BigInteger.ONE.shiftLeft(2048).subtract(BigInteger.TEN);
  private static final int[] NEXT_TIER = new int[4096];
  private static final byte[] RECEIPT = new byte[4096];
  private static volatile long sink;

  private Billing() {}

  public static void main(String[] args) {
    Arrays.setAll(NEXT_TIER, i -> (i * 5 + 1) % NEXT_TIER.length);
    long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000;
    long[] spent = new long[METHODS.length];
    while (System.nanoTime() < end) {
      for (int i = 0; i < METHODS.length; i++) {
        boolean grows = args.length > 1 && args[1].equals(METHODS[i]);
        double rounds = 60 * (grows ? 1 + Double.parseDouble(args[2]) / 100 : 1);
        long start = System.nanoTime();
        CALLS[i].accept((int) (rounds * (0.5 + RANDOM.nextDouble()) + RANDOM.nextDouble()));
        spent[i] += System.nanoTime() - start;
      }
    }
    double total = Arrays.stream(spent).sum();
    for (int i = 0; i < METHODS.length; i++) {
      System.out.println(METHODS[i] + " " + spent[i] / total);
    }
  }

  static void rate(int rounds) {
    long sum = sink;
    for (int i = 0; i < rounds * 5000; i++) {
      sum = sum * 31 + (sum >>> 7) + i;
    }
    sink = sum;
  }

  static void discount(int rounds) {
    int tier = rounds;
    for (int i = 0; i < rounds * 3600; i++) {
      tier = NEXT_TIER[tier];
    }
    sink += tier;
  }

  static void tax(int rounds) {
    BigInteger rate = AMOUNT.subtract(BigInteger.valueOf(rounds));
    for (int i = 0; i < rounds * 3; i++) {
      sink += AMOUNT.multiply(rate).bitLength();
    }
  }

  static void sign(int rounds) {
    try {
      MessageDigest digest = MessageDigest.getInstance("MD5");
      for (int i = 0; i < rounds; i++) {
        sink += digest.digest(RECEIPT)[0];
      }
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  static void round(int rounds) {
    double amount = rounds;
    for (int i = 0; i < rounds * 900; i++) {
      amount = Math.sqrt(amount + i);
    }
    sink += (long) amount;
  }
}
