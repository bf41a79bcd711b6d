package io.profgate;

/** Receives results inside the application. See {@link Profgate#addListener}. */
@FunctionalInterface
public interface Listener {
  /** Called after each period, on the thread {@code profgate-listener}. */
  void onResults(Results results);
}
