package io.profgate.internal.upload;

import java.io.IOException;

/** Makes one attempt to deliver a chunk. */
public interface Sender {
  /**
   * Returns once the chunk is taken. A {@link Refusal} says whether to retry; all else is retried.
   */
  void send(Payload payload) throws IOException;

  /** Whether an attempt may begin. At the end of a run, one begins regardless. */
  default boolean isReady() {
    return true;
  }

  /** Names the destination for the log. */
  String destination();

  /** From another thread: ends the attempt under way, if it is overdue or {@code now} is set. */
  default void abort(boolean now) {}
}
