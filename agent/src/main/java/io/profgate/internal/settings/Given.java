package io.profgate.internal.settings;

/** A value as the user wrote it, and where. */
final class Given {
  final String name;
  final String text;
  final String place;

  Given(String name, String text, String place) {
    this.name = name;
    this.text = text;
    this.place = place;
  }

  Given as(String translated) {
    return new Given(name, translated, place);
  }

  @Override
  public String toString() {
    return name + " in " + place;
  }
}
