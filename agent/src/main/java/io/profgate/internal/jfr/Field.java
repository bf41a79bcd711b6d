package io.profgate.internal.jfr;

/** A field that the metadata declares. */
final class Field {
  final String name;
  final Type type;
  final boolean isPooled;
  final boolean isArray;
  final boolean isVarint;

  Field(Element element, Type type) {
    this.name = element.attributes.get("name");
    this.type = type;
    isPooled = "true".equals(element.attributes.get("constantPool"));
    isArray = "1".equals(element.attributes.get("dimension"));
    isVarint = !isArray && (isPooled || type.encoding == Type.Encoding.VARINT);
  }
}
