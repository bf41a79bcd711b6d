package io.profgate.internal.engine;

import io.profgate.internal.base.Environment;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.regex.Pattern;

/**
 * Tells whether a small program can know a word. It reads the command line and the constants of the
 * classes that the main class refers to, directly or not, and loads none of them.
 */
public final class MainScan {
  private static final int MAX_CLASSES = 200;
  private static final int MAX_CLASS_BYTES = 4 << 20;
  private static final Pattern NOT_THE_PROGRAM =
      Pattern.compile("(\\[|(java|javax|jdk|sun|com/sun|io/profgate)/).*");
  private static final List<String> WAYS_TO_THE_UNSEEN =
      Arrays.asList("java/util/Properties", "java/util/ServiceLoader", "forName", "loadClass");

  // The tags of the class file format's constants, and the sizes of the fixed ones by their tags.
  private static final int TEXT = 1;
  private static final int LONG = 5;
  private static final int DOUBLE = 6;
  private static final int CLASS = 7;
  private static final int[] SIZES = {
    0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2
  };
  private static final int HEADER_BYTES = 8;

  private final Set<String> classes = new HashSet<>();
  private final Deque<String> unread = new ArrayDeque<>();
  private final Set<String> texts = new HashSet<>();

  private boolean complete;

  public MainScan() {
    try {
      complete = readProgram() && WAYS_TO_THE_UNSEEN.stream().noneMatch(texts::contains);
    } catch (IOException | RuntimeException e) {
      Log.debug("cannot read the application's classes: " + e);
    }
  }

  public boolean mentions(String word) {
    return texts.stream().anyMatch(text -> text.contains(word));
  }

  /** False if the program is large, or loads classes or properties that the scan cannot see. */
  boolean isComplete() {
    return complete;
  }

  /** Returns whether it has read all of it. */
  private boolean readProgram() throws IOException {
    String command = System.getProperty("sun.java.command", "");
    texts.add(command);
    texts.addAll(Environment.read().values());
    add(mainClass(command).replace('.', '/'));
    boolean foundAll = !unread.isEmpty();
    for (int count = 0; count < MAX_CLASSES && !unread.isEmpty(); count++) {
      InputStream in = ClassLoader.getSystemResourceAsStream(unread.remove() + ".class");
      if (in == null) {
        foundAll = false;
      } else {
        readConstants(Streams.readAll(in, MAX_CLASS_BYTES));
      }
    }
    return foundAll && unread.isEmpty();
  }

  private static String mainClass(String command) throws IOException {
    String classPath = System.getProperty("java.class.path", "");
    if (command.startsWith(classPath) && new File(classPath).isFile()) {
      try (JarFile jar = new JarFile(classPath, false)) {
        return jar.getManifest().getMainAttributes().getValue(Attributes.Name.MAIN_CLASS);
      }
    }
    String first = command.split(" ", 2)[0];
    return first.substring(first.indexOf('/') + 1);
  }

  private void add(String className) {
    if (!NOT_THE_PROGRAM.matcher(className).matches() && classes.add(className)) {
      unread.add(className);
    }
  }

  private void readConstants(byte[] classFile) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(classFile));
    in.skipBytes(HEADER_BYTES);
    String[] pool = new String[in.readUnsignedShort()];
    List<Integer> classNames = new ArrayList<>();
    int index = 1;
    while (index < pool.length) {
      int tag = in.readUnsignedByte();
      if (tag == TEXT) {
        pool[index] = in.readUTF();
        texts.add(pool[index]);
      } else if (tag == CLASS) {
        classNames.add(in.readUnsignedShort());
      } else {
        in.skipBytes(SIZES[tag]);
      }
      index += tag == LONG || tag == DOUBLE ? 2 : 1;
    }
    classNames.forEach(name -> add(pool[name]));
  }
}
