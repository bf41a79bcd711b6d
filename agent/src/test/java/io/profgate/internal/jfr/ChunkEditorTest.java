package io.profgate.internal.jfr;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;
import jdk.jfr.Recording;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class ChunkEditorTest {
  private static final String SETTING = "jdk.ActiveSetting";
  private static final Predicate<String> ALL = name -> true;

  private static JfrChunk recordSettings(Path file) throws IOException {
    try (Recording recording = new Recording()) {
      recording.enable(SETTING);
      recording.start();
      recording.stop();
      recording.dump(file);
    }
    return new JfrChunk(Files.readAllBytes(file));
  }

  /** The chunk again for each of its settings, with a copy of that as its last event. */
  private static List<JfrChunk> endingInSettings(JfrChunk chunk) {
    List<JfrChunk> chunks = new ArrayList<>();
    chunk.forEachEvent(
        (typeId, body, from, to) -> {
          if (typeId == chunk.metadata.find(SETTING).id && chunks.size() < 20) {
            Output out = new Output(0).copy(chunk.bytes, 0, chunk.bytes.length);
            out.copy(chunk.bytes, from, to).setFixed(JfrChunk.SIZE_AT, out.size());
            chunks.add(new JfrChunk(out.toBytes()));
          }
        });
    return chunks;
  }

  @Test
  void settingIsNoSampleThoughItHasAThreadAndAStack(@TempDir Path folder) throws IOException {
    List<JfrChunk> chunks = endingInSettings(recordSettings(folder.resolve("settings.jfr")));

    assertEquals(20, chunks.size());
    for (JfrChunk chunk : chunks) {
      ChunkEditor.Draft draft = new ChunkEditor().edit(chunk, ALL, 0, Collections.emptyList());
      assertEquals(chunk.endTicks(), draft.cutTicks());
      assertTrue(draft.sampledThreads().isEmpty());
      assertTrue(new JfrChunk(draft.finish(0).toBytes()).count(SETTING) > 0);
    }
  }
}
