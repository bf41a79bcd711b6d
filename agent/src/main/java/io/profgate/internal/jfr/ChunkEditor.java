package io.profgate.internal.jfr;

import io.profgate.internal.base.Version;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;

/**
 * Copies a recorder's chunk without the events that must not leave the JVM, and adds the agent's.
 * Stacks pass through unopened. One editor serves a run of chunks, on one thread.
 */
public final class ChunkEditor {
  private static final String THREAD = "java.lang.Thread";

  private AgentTypes types;
  private byte[] settings = new byte[0];
  private Metadata settingsMetadata;

  /** Starts a copy that keeps the events whose names {@code wanted} accepts. */
  public Draft edit(JfrChunk chunk, Predicate<String> wanted) {
    if (types == null || types.source != chunk.metadata || types.wanted != wanted) {
      types = new AgentTypes(chunk.metadata, wanted);
    }
    return new Draft(chunk);
  }

  /** A copy that still takes events. All times are in the chunk's ticks. */
  public final class Draft {
    private final JfrChunk chunk;
    private final Output out;
    private final Output settingsSeen = new Output(0);
    private final Map<Long, SampleTimes> byThreadKey = new HashMap<>();
    private SampleTimes latestThread;
    private long[] values;
    private long cutTicks;
    private int lastCheckpoint;

    private Draft(JfrChunk chunk) {
      this.chunk = chunk;
      cutTicks = chunk.endTicks();
      out = new Output(chunk.bytes.length + chunk.bytes.length / 8 + 4096);
      out.copy(chunk.bytes, 0, JfrChunk.HEADER_SIZE);
      int event = out.beginEvent(JfrChunk.METADATA_TYPE);
      out.varint(chunk.startTicks)
          .varint(0)
          .varint(chunk.metadataId)
          .copy(types.bytes, 0, types.bytes.length);
      out.endEvent(event);
      chunk.forEachEvent(this::copy);

      // async-profiler states its intervals in the first chunk of a run only.
      if (settingsSeen.size() > 0 || settingsMetadata != chunk.metadata) {
        settings = settingsSeen.toBytes();
        settingsMetadata = chunk.metadata;
      } else {
        out.copy(settings, 0, settings.length);
      }
    }

    private void copy(long typeId, Input body, int from, int to) {
      if (typeId == JfrChunk.CHECKPOINT_TYPE) {
        relink(body, to);
        return;
      }
      Layout layout = types.layout(typeId);
      if (layout == null || layout.isSetting && !keepSetting(layout.type, body, from, to)) {
        return;
      }
      if (layout.isSample) {
        noteSample(layout, body);
      }
      out.copy(chunk.bytes, from, to);
    }

    private boolean keepSetting(Type type, Input body, int from, int to) {
      boolean kept = types.layout(body.fields(type, null)[type.indexOf("id")]) != null;
      if (kept) {
        settingsSeen.copy(chunk.bytes, from, to);
      }
      return kept;
    }

    private void noteSample(Layout layout, Input body) {
      values = body.fields(layout.type, values);
      long start = values[layout.start];
      long end = layout.timeSpan < 0 ? start : start + values[layout.timeSpan];
      // A recorder writes a thread's samples in runs.
      if (latestThread == null || latestThread.threadKey != values[layout.thread]) {
        latestThread = byThreadKey.computeIfAbsent(values[layout.thread], SampleTimes::new);
      }
      latestThread.add(start, end);
      cutTicks = Math.max(cutTicks, end);
    }

    /** Copies a checkpoint, with its new distance to the one before. */
    private void relink(Input body, int to) {
      int event = out.beginEvent(JfrChunk.CHECKPOINT_TYPE);
      out.varint(body.varint())
          .varint(body.varint())
          .varint(lastCheckpoint == 0 ? 0 : lastCheckpoint - event);
      body.varint();
      out.copy(chunk.bytes, body.position(), to).endEvent(event);
      lastCheckpoint = event;
    }

    /** The chunk's end, or its last sample if that is later. */
    public long cutTicks() {
      return cutTicks;
    }

    /** The sampled Java threads, by {@link Thread#getId}. */
    public Map<Long, SampleTimes> sampledThreads() {
      Type thread = chunk.metadata.find(THREAD);
      int javaId = thread.indexOf("javaThreadId");
      Map<Long, Integer> pool = chunk.poolWith(THREAD, byThreadKey.keySet());
      Map<Long, SampleTimes> byJavaId = new HashMap<>();
      for (SampleTimes times : byThreadKey.values()) {
        Integer offset = pool.get(times.threadKey);
        if (offset != null) {
          times.seal();
          byJavaId.put(chunk.at(offset).fields(thread, null)[javaId], times);
        }
      }
      return byJavaId;
    }

    public void addSpan(long threadKey, long start, long end, String tag) {
      int event = out.beginEvent(types.span);
      out.varints(start, end - start, threadKey).string(tag).endEvent(event);
    }

    /** Adds used, committed and largest heap, used and committed metaspace, and resident size. */
    public void addMemory(long time, long[] sizes) {
      int event = out.beginEvent(types.memory);
      out.varint(time).varints(sizes).endEvent(event);
    }

    public void addGcPause(long start, long end, String name, String cause) {
      int event = out.beginEvent(types.gcPause);
      out.varint(start).varint(end - start).string(name).string(cause).endEvent(event);
    }

    /** The finished chunk. */
    public Output finish(long droppedActivations) {
      int event = out.beginEvent(types.chunk);
      // The labels are always complete: open activations are written too, so none comes later.
      out.varint(chunk.startTicks)
          .string(Version.TEXT)
          .u8(1)
          .varint(droppedActivations)
          .endEvent(event);
      out.setFixed(JfrChunk.SIZE_AT, out.size());
      out.setFixed(JfrChunk.CHECKPOINT_AT, lastCheckpoint);
      out.setFixed(JfrChunk.METADATA_AT, JfrChunk.HEADER_SIZE);
      return out;
    }
  }
}
