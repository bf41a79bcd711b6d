package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * The agent's private folder, one for the life of the JVM. A file lock marks it as in use, so the
 * next agent can tell a crashed JVM's folder from a live one's, also across PID namespaces.
 */
final class TempFolder {
  private static final String PREFIX = "profgate-agent-";
  private static final String LOCK = "owner.lock";
  private static final Map<Path, TempFolder> BY_PARENT = new HashMap<>();

  private final Path path;
  private final FileChannel lock;

  private TempFolder(Path parent) throws IOException {
    Files.createDirectories(parent);
    path = parent.resolve(PREFIX + Long.toHexString(ThreadLocalRandom.current().nextLong()));
    if (path.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      Files.createDirectory(
          path, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    } else {
      Files.createDirectory(path);
    }
    // These run after all shutdown hooks, the JDK recorder's included, and in reverse order.
    path.toFile().deleteOnExit();
    path.resolve(LOCK).toFile().deleteOnExit();
    // The lock gets its name only once it is held, or another agent could sweep it in between.
    Path unnamed = path.resolve(LOCK + ".new");
    lock = FileChannel.open(unnamed, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
    try {
      lock.tryLock();
      Files.move(unnamed, path.resolve(LOCK));
    } catch (IOException e) {
      unnamed.toFile().deleteOnExit();
      Log.debug("cannot lock " + path + ", so it will stay after a crash: " + e);
    }
  }

  /** The folder for these settings, made anew if something has removed it. */
  static synchronized Path get(Settings settings) throws IOException {
    Path parent = parent(settings).toAbsolutePath().normalize();
    TempFolder folder = BY_PARENT.get(parent);
    if (folder != null && Files.isDirectory(folder.path, LinkOption.NOFOLLOW_LINKS)) {
      return folder.path;
    }
    if (folder != null) {
      folder.lock.close();
    }
    try {
      folder = new TempFolder(parent);
    } catch (IOException e) {
      throw new IOException(
          "cannot write to "
              + parent
              + " ("
              + e
              + "); set "
              + Setting.TEMP_DIR
              + " to a writable folder",
          e);
    }
    BY_PARENT.put(parent, folder);
    folder.sweep(parent);
    return folder.path;
  }

  private static Path parent(Settings settings) {
    if (settings.isSet(Setting.TEMP_DIR)) {
      return settings.get(Setting.TEMP_DIR);
    }
    // A container with a read-only root usually still has shared memory.
    Path usual = Paths.get(System.getProperty("java.io.tmpdir"));
    Path shared = Paths.get("/dev/shm");
    return !Files.isWritable(usual) && Files.isWritable(shared) ? shared : usual;
  }

  private void sweep(Path parent) {
    try (DirectoryStream<Path> folders = Files.newDirectoryStream(parent, PREFIX + "*")) {
      for (Path other : folders) {
        // Closing any channel to one of our own locks would release it.
        if (BY_PARENT.values().stream()
            .noneMatch(own -> own.path.getFileName().equals(other.getFileName()))) {
          removeIfAbandoned(other);
        }
      }
    } catch (IOException e) {
      Log.debug("cannot look for old folders in " + parent + ": " + e);
    }
  }

  private void removeIfAbandoned(Path other) {
    try {
      if (!Files.isDirectory(other, LinkOption.NOFOLLOW_LINKS)
          || !Files.getOwner(other, LinkOption.NOFOLLOW_LINKS).equals(Files.getOwner(path))) {
        return;
      }
      try (FileChannel channel =
          FileChannel.open(
              other.resolve(LOCK), StandardOpenOption.WRITE, LinkOption.NOFOLLOW_LINKS)) {
        if (channel.tryLock() == null) {
          return;
        }
      }
      try (Stream<Path> files = Files.walk(other)) {
        files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
      }
    } catch (IOException | UncheckedIOException | OverlappingFileLockException e) {
      Log.debug("left " + other + " alone: " + e);
    }
  }
}
