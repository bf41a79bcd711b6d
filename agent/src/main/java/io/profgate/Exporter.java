package io.profgate;

import java.io.IOException;

/** Takes chunks in place of the HTTP upload. */
@FunctionalInterface
public interface Exporter {
  /**
   * Called on the upload thread, a chunk at a time and in order. A runtime exception drops the
   * chunk.
   *
   * @throws IOException to have the chunk offered again, after a backoff
   */
  void export(Chunk chunk) throws IOException;
}
