package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A chunk's types. Read-only once made, so chunks with the same bytes share one. */
final class Metadata {
  /** Two, since a recorder's chunk and the agent's copy of it are read by turns. */
  private static volatile Metadata[] latest = {};

  private final byte[] bytes;
  private final Map<Long, Type> byId = new HashMap<>();
  private final Map<String, Type> byName = new HashMap<>();

  private Metadata(byte[] bytes) {
    this.bytes = bytes;
    List<Element> classes = tree().child("metadata").children;
    for (Element element : classes) {
      Type type = new Type(element);
      byId.put(type.id, type);
      byName.put(type.name, type);
    }
    for (Element element : classes) {
      List<Field> fields = new ArrayList<>();
      for (Element child : element.children) {
        if (child.name.equals("field")) {
          fields.add(new Field(child, type(child.number("class"))));
        }
      }
      type(element.number("id")).fields = fields.toArray(new Field[0]);
    }
  }

  /** The metadata whose string table and tree are these bytes. */
  static Metadata of(byte[] bytes) {
    Metadata[] known = latest;
    for (Metadata candidate : known) {
      if (Arrays.equals(candidate.bytes, bytes)) {
        return candidate;
      }
    }
    Metadata parsed = new Metadata(bytes);
    latest = known.length == 0 ? new Metadata[] {parsed} : new Metadata[] {parsed, known[0]};
    return parsed;
  }

  boolean hasSameTypes(Metadata other) {
    return other != null && Arrays.equals(bytes, other.bytes);
  }

  /** A new copy of the tree, free to change. */
  Element tree() {
    return Element.readTree(new Input(bytes, 0));
  }

  Collection<Type> types() {
    return byId.values();
  }

  Type type(long id) {
    Type type = byId.get(id);
    if (type == null) {
      throw new IllegalArgumentException("type " + id + " is not in the metadata");
    }
    return type;
  }

  /** Every JDK gives a thread its group, and async-profiler does not. */
  boolean isFromJdk() {
    return find("java.lang.Thread").indexOf("group") >= 0;
  }

  /** The type of that name, or null. */
  Type find(String name) {
    return byName.get(name);
  }
}
