package io.profgate;

import io.profgate.internal.Core;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * Labels for the samples that this thread gives until the scope is closed.
 *
 * <pre>{@code
 * try (Labels scope = Labels.of("tenant", tenantId)) {
 *   handle(request);
 * }
 * }</pre>
 *
 * <p>Scopes nest, and an inner value hides an outer one of the same key. At most 32 labels are in
 * force, with keys of up to 128 characters. Values are cut at 1,024 characters. A label past those
 * limits, or with a null, is dropped and counted.
 */
public final class Labels implements AutoCloseable {
  private final Object token;

  private Labels(String[] pairs) {
    token = Core.INSTANCE.enterLabels(pairs);
  }

  /** Opens a scope with one label. */
  public static Labels of(String key, String value) {
    return new Labels(new String[] {key, value});
  }

  /** Opens a scope with two labels. */
  public static Labels of(String key1, String value1, String key2, String value2) {
    return new Labels(new String[] {key1, value1, key2, value2});
  }

  /** Opens a scope with each of the map's entries. */
  public static Labels of(Map<String, String> labels) {
    List<String> pairs = new ArrayList<>();
    labels.forEach((key, value) -> Collections.addAll(pairs, key, value));
    return new Labels(pairs.toArray(new String[0]));
  }

  /** Ends the scope, and any that this thread left open inside it. A second call does nothing. */
  @Override
  public void close() {
    Core.INSTANCE.exit(token);
  }
}
