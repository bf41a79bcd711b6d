package io.profgate.internal.engine;

import java.util.TimeZone;

/**
 * Undoes the lookup of the default time zone that the JDK's recorder makes when it starts. The JDK
 * keeps the result, so {@code user.timezone} would have no effect afterwards.
 */
final class TimeZoneReset {
  private static final String PROPERTY = "user.timezone";

  private final String propertyBefore = System.getProperty(PROPERTY);
  private final TimeZone zone = TimeZone.getDefault();
  private final String propertyAfter = System.getProperty(PROPERTY);

  /** Has the zone looked up again at its next use. One that the application has set stands. */
  void apply() {
    if (!zone.getID().equals(propertyAfter) || !zone.equals(TimeZone.getDefault())) {
      return;
    }
    if (propertyBefore == null) {
      System.getProperties().remove(PROPERTY, propertyAfter);
    } else {
      System.getProperties().replace(PROPERTY, propertyAfter, propertyBefore);
    }
    TimeZone.setDefault(null);
  }
}
