package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A node of the metadata's tree. */
final class Element {
  final String name;
  final Map<String, String> attributes = new LinkedHashMap<>();
  final List<Element> children = new ArrayList<>();

  Element(String name) {
    this.name = name;
  }

  /** Reads a string table and the tree that follows it. */
  static Element readTree(Input in) {
    String[] strings = new String[in.count()];
    for (int i = 0; i < strings.length; i++) {
      strings[i] = in.string();
    }
    return read(in, strings);
  }

  private static Element read(Input in, String[] strings) {
    Element element = new Element(strings[(int) in.varint()]);
    for (int left = in.count(); left > 0; left--) {
      element.attributes.put(strings[(int) in.varint()], strings[(int) in.varint()]);
    }
    for (int left = in.count(); left > 0; left--) {
      element.children.add(read(in, strings));
    }
    return element;
  }

  /** The reverse of {@link #readTree}. */
  byte[] writeTree() {
    Map<String, Integer> strings = new LinkedHashMap<>();
    Output tree = new Output(8192);
    write(tree, strings);
    Output out = new Output(tree.size() * 3).varint(strings.size());
    strings.keySet().forEach(out::string);
    return out.copy(tree.array(), 0, tree.size()).toBytes();
  }

  private void write(Output out, Map<String, Integer> strings) {
    out.varint(intern(name, strings)).varint(attributes.size());
    attributes.forEach(
        (key, value) -> out.varint(intern(key, strings)).varint(intern(value, strings)));
    out.varint(children.size());
    for (Element child : children) {
      child.write(out, strings);
    }
  }

  private static int intern(String text, Map<String, Integer> strings) {
    return strings.computeIfAbsent(text == null ? "" : text, absent -> strings.size());
  }

  Element with(String key, Object value) {
    attributes.put(key, value.toString());
    return this;
  }

  Element add(Element child) {
    children.add(child);
    return this;
  }

  Element child(String wanted) {
    for (Element child : children) {
      if (child.name.equals(wanted)) {
        return child;
      }
    }
    throw new IllegalArgumentException("the metadata has no " + wanted + " element");
  }

  long number(String key) {
    return Long.parseLong(attributes.get(key));
  }
}
