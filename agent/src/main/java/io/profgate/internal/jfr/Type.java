package io.profgate.internal.jfr;

/** A class that the metadata declares. */
final class Type {
  enum Encoding {
    VARINT(0),
    STRING(0),
    STRUCT(0),
    BYTE(1),
    FLOAT(4),
    DOUBLE(8);

    final int width;

    Encoding(int width) {
      this.width = width;
    }
  }

  final long id;
  final String name;
  final boolean isEvent;
  final Encoding encoding;
  Field[] fields;

  Type(Element element) {
    id = element.number("id");
    name = element.attributes.get("name");
    isEvent = "jdk.jfr.Event".equals(element.attributes.get("superType"));
    encoding = encodingOf(name);
  }

  private static Encoding encodingOf(String name) {
    switch (name) {
      case "long":
      case "int":
      case "short":
      case "char":
        return Encoding.VARINT;
      case "boolean":
      case "byte":
        return Encoding.BYTE;
      case "float":
        return Encoding.FLOAT;
      case "double":
        return Encoding.DOUBLE;
      case "java.lang.String":
        return Encoding.STRING;
      default:
        return Encoding.STRUCT;
    }
  }

  /** The index of a field, or -1. */
  int indexOf(String field) {
    for (int i = 0; i < fields.length; i++) {
      if (fields[i].name.equals(field)) {
        return i;
      }
    }
    return -1;
  }

  /** The index of the thread that an event is about, or -1. */
  int threadIndex() {
    int sampled = indexOf("sampledThread");
    return sampled >= 0 ? sampled : indexOf("eventThread");
  }
}
