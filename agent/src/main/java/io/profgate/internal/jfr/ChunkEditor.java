package io.profgate.internal.jfr;

import io.profgate.internal.base.Setup;
import io.profgate.internal.base.Version;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Copies a recorder's chunk without the events that must not leave the JVM, and adds the agent's.
 * Stacks pass through unopened. One editor serves a run of chunks, on one thread.
 */
public final class ChunkEditor {
  private static final String THREAD = "java.lang.Thread";

  private final AddedConstants.Keys keys = new AddedConstants.Keys();
  private AgentTypes types;
  private byte[] settings = new byte[0];
  private Metadata settingsMetadata;
  private long waitedNanos;

  /**
   * Starts a copy that keeps the events whose names {@code wanted} accepts. With a lock interval,
   * it keeps a wait each time that all waits add up to it, as async-profiler does by itself.
   *
   * @param carrierIds the threads whose samples wait for {@link Draft#virtualThreads}
   */
  public Draft edit(
      JfrChunk chunk,
      Predicate<String> wanted,
      long lockIntervalNanos,
      Collection<Long> carrierIds) {
    if (types == null || types.source != chunk.metadata || types.wanted != wanted) {
      types = new AgentTypes(chunk.metadata, wanted);
    }
    return new Draft(chunk, lockIntervalNanos, carrierIds);
  }

  /** A copy that still takes events. All times are in the chunk's ticks. */
  public final class Draft {
    private final JfrChunk chunk;
    private final Output out;
    private final Output settingsSeen = new Output(0);
    private final Map<Long, SampledThread> byThreadKey = new HashMap<>();
    private final Sampling sampling = new Sampling();
    private final AddedConstants constants;
    private final Set<Long> carrierKeys = new HashSet<>();
    private VirtualThreadEvents virtualThreads;
    private SampledThread latestThread;
    private long[] values;
    private long cutTicks;
    private int lastCheckpoint;

    private Draft(JfrChunk chunk, long lockIntervalNanos, Collection<Long> carrierIds) {
      this.chunk = chunk;
      constants = new AddedConstants(chunk.metadata, keys);
      if (!carrierIds.isEmpty()) {
        findCarriers(new HashSet<>(carrierIds));
      }
      sampling.lockIntervalNanos = lockIntervalNanos;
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
      identifyThreads();

      // async-profiler states its intervals in the first chunk of a run only.
      if (settingsSeen.size() > 0 || !chunk.metadata.hasSameTypes(settingsMetadata)) {
        settings = settingsSeen.toBytes();
        settingsMetadata = chunk.metadata;
      } else {
        out.copy(settings, 0, settings.length);
      }
    }

    private void findCarriers(Set<Long> javaIds) {
      Type type = chunk.metadata.find(THREAD);
      chunk
          .poolWith(THREAD, Collections.emptySet())
          .forEach(
              (key, offset) -> {
                long[] fields = chunk.at(offset).fields(type, null);
                if (javaIds.contains(fields[type.indexOf("javaThreadId")])) {
                  carrierKeys.add(key);
                }
              });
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
        values = body.fields(layout.type, values);
        if (layout.isWait() && !keepWait(values[layout.weight]) || holdSample(layout)) {
          return;
        }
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

    private boolean keepWait(long ticks) {
      if (sampling.lockIntervalNanos == 0) {
        return true;
      }
      waitedNanos += chunk.toNanos(ticks);
      boolean kept = waitedNanos >= sampling.lockIntervalNanos;
      waitedNanos %= sampling.lockIntervalNanos;
      return kept;
    }

    /** Notes a sample, and returns whether its thread holds it until the end. */
    private boolean holdSample(Layout layout) {
      long start = values[layout.start];
      long end = layout.timeSpan < 0 ? start : start + values[layout.timeSpan];
      // A recorder writes a thread's samples in runs.
      if (latestThread == null || latestThread.key != values[layout.thread]) {
        latestThread =
            byThreadKey.computeIfAbsent(
                values[layout.thread],
                key -> new SampledThread(key, chunk, carrierKeys.contains(key)));
      }
      latestThread.times.add(start, end);
      cutTicks = Math.max(cutTicks, end);
      return latestThread.add(layout, values, out);
    }

    private void identifyThreads() {
      Type type = chunk.metadata.find(THREAD);
      int virtual = type.indexOf("virtual");
      Map<Long, Integer> pool = chunk.poolWith(THREAD, byThreadKey.keySet());
      for (SampledThread thread : byThreadKey.values()) {
        Integer offset = pool.get(thread.key);
        if (offset != null) {
          long[] fields = chunk.at(offset).fields(type, null);
          thread.nativeId = fields[type.indexOf("osThreadId")];
          thread.javaId = fields[type.indexOf("javaThreadId")];
          thread.isVirtual = virtual >= 0 && chunk.at(fields[virtual]).u8() != 0;
        }
      }
    }

    /** Copies a checkpoint, with its new distance to the one before. */
    private void relink(Input body, int to) {
      int event = out.beginCheckpoint(body, lastCheckpoint);
      out.copy(chunk.bytes, body.position(), to).endEvent(event);
      lastCheckpoint = event;
    }

    /** The chunk's end, or its last sample if that is later. */
    public long cutTicks() {
      return cutTicks;
    }

    /** The sampled Java threads, by {@link Thread#getId}. */
    public Map<Long, SampleTimes> sampledThreads() {
      Map<Long, SampleTimes> byJavaId = new HashMap<>();
      for (SampledThread thread : threads()) {
        if (thread.javaId != 0) {
          thread.times.seal();
          byJavaId.put(thread.javaId, thread.times);
        }
      }
      if (virtualThreads != null) {
        virtualThreads.addSampleTimes(byJavaId);
      }
      return byJavaId;
    }

    public Collection<SampledThread> threads() {
      return byThreadKey.values();
    }

    /** What {@link #finish} will state. */
    public Sampling sampling() {
      return sampling;
    }

    /** A wall interval of 0, or a lock interval below 0, means that those are not recorded. */
    public VirtualThreadEvents virtualThreads(long wallNanos, long lockNanos) {
      virtualThreads =
          new VirtualThreadEvents(out, types, constants, sampling, threads(), wallNanos, lockNanos);
      return virtualThreads;
    }

    /** Returns false, and adds nothing, if it began after the cut. Its times must be ticks. */
    public boolean addHoldup(Holdup holdup) {
      if (holdup.start > cutTicks) {
        return false;
      }
      int event = out.beginEvent(types.holdup);
      out.varints(holdup.start, holdup.end - holdup.start).string(holdup.kind);
      out.varints(holdup.threadId, holdup.otherThreadId, holdup.cpuNanos, holdup.blockerId)
          .endEvent(event);
      return true;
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
      threads().forEach(thread -> thread.writeHeld(out));
      lastCheckpoint = constants.writeCheckpoint(out, chunk.startTicks, lastCheckpoint);
      sampling.write(out, types.sampling, types.threadSampling, chunk.startTicks);
      int event = out.beginEvent(types.chunk);
      // The labels are always complete: open activations are written too, so none comes later.
      out.varint(chunk.startTicks).string(Version.TEXT).u8(1).varint(droppedActivations);
      out.string(Setup.wayIn()).string(Setup.engine());
      for (Setup.Part part : Setup.Part.values()) {
        out.string(Setup.obstacle(part));
      }
      out.endEvent(event);
      out.setFixed(JfrChunk.SIZE_AT, out.size());
      out.setFixed(JfrChunk.CHECKPOINT_AT, lastCheckpoint);
      out.setFixed(JfrChunk.METADATA_AT, JfrChunk.HEADER_SIZE);
      return out;
    }
  }
}
