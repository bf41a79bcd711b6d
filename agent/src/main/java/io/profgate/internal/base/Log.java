package io.profgate.internal.base;

import java.io.IOException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Writes to standard error. Touching java.util.logging would fix the application's LogManager. */
public final class Log {
  /** From most to least talkative. */
  public enum Level {
    DEBUG,
    INFO,
    WARN,
    ERROR,
    OFF
  }

  private static final int MAX_TOPICS = 256;
  private static final Set<String> SAID = ConcurrentHashMap.newKeySet();
  private static volatile Level threshold = Level.INFO;

  private Log() {}

  public static void setLevel(Level level) {
    threshold = level;
  }

  public static void debug(String message) {
    write(Level.DEBUG, message);
  }

  public static void info(String message) {
    write(Level.INFO, message);
  }

  public static void warn(String message) {
    write(Level.WARN, message);
  }

  public static void error(String message) {
    write(Level.ERROR, message);
  }

  /** Warns the first time that a topic comes up. Repeats show at the debug level. */
  public static void warnOnce(String topic, String message) {
    write(SAID.size() < MAX_TOPICS && SAID.add(topic) ? Level.WARN : Level.DEBUG, message);
  }

  /** Lets each warning be given again, for when the settings behind it have changed. */
  public static void forgetTopics() {
    SAID.clear();
  }

  /** Counts and reports an exception that was kept from the application. */
  public static void failure(String action, Throwable cause) {
    Counter.ERRORS.add(1);
    warnOnce(action + cause.getClass(), "could not " + action + ": " + describe(cause));
    if (threshold == Level.DEBUG) {
      cause.printStackTrace();
    }
  }

  /** The message, with the exception's type where the message alone would say too little. */
  public static String describe(Throwable cause) {
    boolean plain = cause.getClass() == IOException.class && cause.getMessage() != null;
    return plain ? cause.getMessage() : cause.toString();
  }

  private static void write(Level level, String message) {
    if (level.compareTo(threshold) >= 0) {
      // Settings and replies from the network must not be able to forge a line.
      System.err.println("[profgate] " + level + " " + message.replaceAll("\\p{Cntrl}", " "));
    }
  }
}
