package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The agent's private folders. A file has a name in one only for a moment, and each use asks anew,
 * so a folder may be filled, removed or made read-only at any time. Its name holds the owner's PID
 * namespace and PID, by which the next agent knows a crashed JVM's folder.
 */
final class TempFolder {
  /** Enough for async-profiler's library, or for a small chunk several times over. */
  static final long MIN_ROOM_BYTES = 1 << 20;

  private static final String PREFIX = "profgate-agent-";
  private static final Pattern NAME = Pattern.compile(PREFIX + "(\\d+)-(\\d+)-\\p{XDigit}+");
  private static final String UNKNOWN = "0";
  private static final String NAMESPACE = numberInLink("/proc/self/ns/pid");
  private static final File SHARED_MEMORY = new File("/dev/shm");

  /** For an owner that cannot be looked up. One that is still alive just makes another folder. */
  private static final long ABANDONED_MILLIS = TimeUnit.HOURS.toMillis(1);

  private static final Map<File, Path> BY_PARENT = new HashMap<>();

  /** No folder can be written to just now, which no other engine would cure. */
  static final class Unusable extends IOException {
    private static final long serialVersionUID = 1;

    Unusable(String cause) {
      super(
          cause
              + "; profiling resumes once that changes, or set "
              + Setting.TEMP_DIR
              + " to a writable folder with more room");
    }

    @Override
    public String toString() {
      return getMessage();
    }
  }

  private TempFolder() {}

  /** A folder in the first place that has the wanted room, else in the one with the most. */
  static synchronized Path get(Settings settings, long wantedBytes) throws Unusable {
    List<File> parents = parents(settings);
    Map<File, Long> rooms = new HashMap<>();
    parents.forEach(parent -> rooms.put(parent, Math.min(roomIn(parent), wantedBytes)));
    parents.sort(Comparator.comparing(rooms::get).reversed());
    List<String> obstacles = new ArrayList<>();
    for (File parent : parents) {
      if (rooms.get(parent) < MIN_ROOM_BYTES) {
        obstacles.add(parent + (parent.canWrite() ? " is full" : " cannot be written to"));
        continue;
      }
      try {
        return folderIn(parent);
      } catch (IOException e) {
        obstacles.add(parent + " cannot be written to (" + e + ")");
      }
    }
    throw new Unusable(String.join(", and ", obstacles));
  }

  /** The most bytes that any of the places has free. */
  static long room(Settings settings) {
    return parents(settings).stream().mapToLong(TempFolder::roomIn).max().orElse(0);
  }

  /** The bytes that can be written to a place, which is made anew if it was removed. */
  static long roomIn(File parent) {
    boolean exists = parent.isDirectory() || parent.mkdirs();
    return exists && parent.canWrite() ? parent.getUsableSpace() : 0;
  }

  private static List<File> parents(Settings settings) {
    List<File> parents = new ArrayList<>();
    if (settings.isSet(Setting.TEMP_DIR)) {
      parents.add(settings.get(Setting.TEMP_DIR).toAbsolutePath().normalize().toFile());
      return parents;
    }
    parents.add(new File(System.getProperty("java.io.tmpdir")).getAbsoluteFile());
    // A container with a read-only root or a small temp volume usually still has shared memory.
    if (SHARED_MEMORY.isDirectory()) {
      parents.add(SHARED_MEMORY);
    }
    return parents;
  }

  private static Path folderIn(File parent) throws IOException {
    Path known = BY_PARENT.get(parent);
    if (known != null && isWritableFolder(known)) {
      return known;
    }
    String random = Long.toHexString(ThreadLocalRandom.current().nextLong());
    String name = PREFIX + NAMESPACE + "-" + numberInLink("/proc/self") + "-" + random;
    Path folder = parent.toPath().resolve(name);
    if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      Files.createDirectory(
          folder,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    } else {
      Files.createDirectory(folder);
    }
    // This runs after all shutdown hooks, the JDK recorder's included.
    folder.toFile().deleteOnExit();
    BY_PARENT.put(parent, folder);
    if (known == null) {
      sweepBeside(folder);
    }
    return folder;
  }

  private static boolean isWritableFolder(Path folder) {
    return Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS) && Files.isWritable(folder);
  }

  private static String numberInLink(String link) {
    try {
      return Files.readSymbolicLink(Paths.get(link)).toString().replaceAll("\\D", "");
    } catch (IOException | UnsupportedOperationException notLinux) {
      return UNKNOWN;
    }
  }

  private static void sweepBeside(Path own) {
    for (File other : list(own.getParent().toFile())) {
      try {
        if (isAbandoned(other)
            && Files.isDirectory(other.toPath(), LinkOption.NOFOLLOW_LINKS)
            && Files.getOwner(other.toPath(), LinkOption.NOFOLLOW_LINKS)
                .equals(Files.getOwner(own))) {
          for (File file : list(other)) {
            Files.delete(file.toPath());
          }
          Files.delete(other.toPath());
        }
      } catch (IOException e) {
        Log.debug("left " + other + " alone: " + e);
      }
    }
  }

  private static boolean isAbandoned(File folder) {
    Matcher name = NAME.matcher(folder.getName());
    if (!name.matches()) {
      return false;
    }
    if (!NAMESPACE.equals(UNKNOWN) && NAMESPACE.equals(name.group(1))) {
      return !new File("/proc", name.group(2)).exists();
    }
    return System.currentTimeMillis() - folder.lastModified() > ABANDONED_MILLIS;
  }

  private static File[] list(File folder) {
    File[] files = folder.listFiles();
    return files == null ? new File[0] : files;
  }
}
