package io.profgate.internal.engine;

import io.profgate.internal.base.Streams;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/**
 * async-profiler's count of the method IDs that it has made. The profiler makes no more once the
 * count passes its own limit of 500 MB, and has no option for a lower one. So the agent finds the
 * variable by the library's symbol table, and reaches it through {@code /proc/self/mem}.
 */
final class MethodIdCounter {
  private static final String SYMBOL = "_ZL17_jmethod_id_count\0";

  /** Far above the profiler's limit, and far below an overflow. */
  private static final int PAST_THE_LIMIT = 1 << 30;

  // Offsets and sizes in a 64-bit ELF file.
  private static final int SECTIONS_AT = 0x28;
  private static final int SECTION_COUNT_AT = 0x3c;
  private static final int SECTION_BYTES = 64;
  private static final int SECTION_TYPE_AT = 4;
  private static final int SECTION_OFFSET_AT = 24;
  private static final int SECTION_SIZE_AT = 32;
  private static final int SECTION_LINK_AT = 40;
  private static final int SYMBOL_TABLE = 2;
  private static final int SYMBOL_BYTES = 24;
  private static final int SYMBOL_VALUE_AT = 8;
  private static final int SYMBOL_SIZE_AT = 16;

  /** Opened for each use, so that no child process can inherit it. */
  private static final String MEMORY = "/proc/self/mem";

  private final long address;

  /** The library must be loaded, and its file still in place. */
  MethodIdCounter(Path library) throws IOException {
    byte[] elf =
        Streams.readAll(new FileInputStream(library.toFile()), AsyncProfiler.MAX_LIBRARY_BYTES);
    address = loadAddress(library) + symbolOffset(elf);
  }

  private static long loadAddress(Path library) throws IOException {
    // The folder's name is random, and the lowest of a library's mappings comes first.
    String name = library.getParent().getFileName() + "/" + library.getFileName();
    for (String line : Streams.readText(NativeLibrary.MAPS).split("\n")) {
      if (line.contains(name)) {
        return Long.parseUnsignedLong(line.substring(0, line.indexOf('-')), 16);
      }
    }
    throw new IOException("the library is not in " + NativeLibrary.MAPS);
  }

  private static long symbolOffset(byte[] bytes) throws IOException {
    ByteBuffer elf = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    String text = new String(bytes, StandardCharsets.ISO_8859_1);
    int sections = (int) elf.getLong(SECTIONS_AT);
    for (int i = 0; i < elf.getShort(SECTION_COUNT_AT); i++) {
      int section = sections + i * SECTION_BYTES;
      if (elf.getInt(section + SECTION_TYPE_AT) != SYMBOL_TABLE) {
        continue;
      }
      int namesSection = sections + elf.getInt(section + SECTION_LINK_AT) * SECTION_BYTES;
      int names = (int) elf.getLong(namesSection + SECTION_OFFSET_AT);
      int start = (int) elf.getLong(section + SECTION_OFFSET_AT);
      long end = start + elf.getLong(section + SECTION_SIZE_AT);
      for (int symbol = start; symbol < end; symbol += SYMBOL_BYTES) {
        if (text.startsWith(SYMBOL, names + elf.getInt(symbol))
            && elf.getLong(symbol + SYMBOL_SIZE_AT) == Integer.BYTES) {
          return elf.getLong(symbol + SYMBOL_VALUE_AT);
        }
      }
    }
    throw new IOException("the library has no counter of method IDs");
  }

  int read() throws IOException {
    byte[] value = new byte[Integer.BYTES];
    try (RandomAccessFile memory = new RandomAccessFile(MEMORY, "r")) {
      memory.seek(address);
      memory.readFully(value);
    }
    return ByteBuffer.wrap(value).order(ByteOrder.nativeOrder()).getInt();
  }

  /** Makes the profiler stop creating IDs. Returns false if a concurrent increment undid that. */
  boolean exhaust() throws IOException {
    ByteBuffer value = ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.nativeOrder());
    try (RandomAccessFile memory = new RandomAccessFile(MEMORY, "rw")) {
      memory.seek(address);
      memory.write(value.putInt(PAST_THE_LIMIT).array());
    }
    return read() >= PAST_THE_LIMIT;
  }
}
