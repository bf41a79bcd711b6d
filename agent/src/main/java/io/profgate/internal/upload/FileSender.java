package io.profgate.internal.upload;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.URI;
import java.nio.file.Files;

/** Appends chunks to one file in a folder, for a run with no gateway. Each is a gzip member. */
public final class FileSender implements Sender {
  private final File folder;
  private File file;

  /** Takes {@code file:profiles} or {@code file:/tmp/profiles}. */
  public FileSender(URI endpoint) {
    String path = endpoint.isOpaque() ? endpoint.getSchemeSpecificPart() : endpoint.getPath();
    folder = new File(path).getAbsoluteFile();
  }

  @Override
  public void send(Payload payload) throws IOException {
    if (file == null || !file.exists()) {
      Files.createDirectories(folder.toPath());
      // The time puts the files in order, and the random part keeps forked JVMs apart.
      String prefix = payload.startEpochNanos / 1_000_000 + "-";
      file = File.createTempFile(prefix, ".jfr.gz", folder);
    }
    try (RandomAccessFile out = new RandomAccessFile(file, "rw")) {
      long length = out.length();
      try {
        out.seek(length);
        out.write(payload.gzip);
      } catch (IOException e) {
        // Half a chunk would hide those that follow it.
        out.setLength(length);
        throw e;
      }
    }
  }

  @Override
  public String destination() {
    return "the folder " + folder;
  }
}
