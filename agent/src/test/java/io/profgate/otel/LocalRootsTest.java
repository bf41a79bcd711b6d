package io.profgate.otel;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import org.junit.jupiter.api.Test;

final class LocalRootsTest {
  @Test
  void spanKeepsItsRootForAsLongAsItLives() {
    LocalRoots roots = new LocalRoots();
    roots.started("long", "root");
    for (int i = 0; i < 200_000; i++) {
      roots.started("short" + i, "other");
      roots.ended("short" + i);
    }
    assertEquals("root", roots.rootOf("long"));

    roots.ended("long");

    assertNull(roots.rootOf("long"));
    assertEquals("other", roots.rootOf("short199999"));
  }
}
