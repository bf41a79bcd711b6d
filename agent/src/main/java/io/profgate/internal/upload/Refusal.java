package io.profgate.internal.upload;

import java.io.IOException;

/** The other side answered, and did not take the chunk. */
final class Refusal extends IOException {
  private static final long serialVersionUID = 1;

  final boolean retryable;
  final long retryAfterNanos;

  Refusal(String message, boolean retryable, long retryAfterNanos) {
    super(message);
    this.retryable = retryable;
    this.retryAfterNanos = retryAfterNanos;
  }
}
