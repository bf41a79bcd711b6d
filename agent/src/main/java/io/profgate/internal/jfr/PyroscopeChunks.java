package io.profgate.internal.jfr;

import io.profgate.internal.jfr.Layout.Role;
import io.profgate.internal.jfr.WeighedSamples.Sample;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * Writes a chunk again so that Pyroscope's parser finds the true amounts in it. That parser weighs
 * CPU and wall samples alike by the upload's one sample rate, takes all other values as they stand,
 * and counts every event after a batch of wall samples as that many. It takes at most 4 MiB.
 */
public final class PyroscopeChunks {
  /** Less than the limit, since the pprof that is made of a chunk has limits of its own. */
  private static final int MAX_BYTES = 3 << 20;

  /** Each piece has all the methods, so more pieces stop helping. */
  private static final int MAX_PIECES = 32;

  private static final String STACK = "jdk.types.StackTrace";

  private final JfrChunk chunk;
  private final long unitNanos;
  private final WeighedSamples weighed;

  /** {@code unitNanos} is what one sample weighs at the upload's sample rate. */
  public PyroscopeChunks(Output labelled, long unitNanos) {
    chunk = new JfrChunk(labelled.toBytes());
    this.unitNanos = unitNanos;
    weighed = new WeighedSamples(chunk);
    weighed.samples.sort(
        Comparator.comparing((Sample sample) -> sample.role == Role.WALL)
            .thenComparingLong(Sample::stack));
  }

  /** One chunk, or several that each have the samples of some of the stacks. */
  public List<Output> write() {
    for (int count = 1; ; count *= 2) {
      List<Output> pieces = new ArrayList<>();
      while (pieces.size() < count) {
        Output piece = new Piece(pieces.size(), count).write();
        if (piece.size() > MAX_BYTES && count < MAX_PIECES) {
          break;
        }
        pieces.add(piece);
      }
      if (pieces.size() == count) {
        return pieces;
      }
    }
  }

  private final class Piece {
    private final int number;
    private final int count;
    private final Output out = new Output(Math.min(chunk.bytes.length, MAX_BYTES));
    private final WholeUnits cpuUnits = new WholeUnits(unitNanos);
    private final WholeUnits wallUnits = new WholeUnits(unitNanos);
    private int lastCheckpoint;

    Piece(int number, int count) {
      this.number = number;
      this.count = count;
    }

    private boolean hasStack(long key) {
      return Math.floorMod(Long.hashCode(key * 0x9e3779b97f4a7c15L) >> 8, count) == number;
    }

    Output write() {
      out.copy(chunk.bytes, 0, JfrChunk.HEADER_SIZE);
      chunk.forEachEvent(this::copyUnlessSample);
      Sampling sampling = Sampling.statedIn(chunk);
      sampling.cpuWeightNanos = unitNanos;
      sampling.cpuWeightsByThread.clear();
      sampling.unsampledCpuNanos = 0;
      sampling.allocationPermille = 0;
      sampling.write(out, chunk.metadata.find(Sampling.EVENT).id, 0, chunk.startTicks);
      weighed.samples.stream().filter(sample -> hasStack(sample.stack())).forEach(this::write);
      out.setFixed(JfrChunk.SIZE_AT, out.size());
      out.setFixed(JfrChunk.CHECKPOINT_AT, lastCheckpoint);
      return out;
    }

    private void copyUnlessSample(long typeId, Input body, int from, int to) {
      Layout layout = weighed.layout(typeId);
      if (typeId == JfrChunk.CHECKPOINT_TYPE) {
        copyCheckpoint(body);
      } else if (layout == null || isCopied(layout, body)) {
        out.copy(chunk.bytes, from, to);
      }
    }

    private boolean isCopied(Layout layout, Input body) {
      String name = layout.type.name;
      if (layout.isSample) {
        long[] values = body.fields(layout.type, null);
        return layout.role(values) == Role.OTHER && hasStack(values[layout.stack]);
      }
      if (name.equals(Sampling.EVENT) || name.equals(Sampling.THREAD_EVENT)) {
        return false;
      }
      // Pyroscope reads no spans, and they could fill every piece.
      return layout.isSetting || count == 1 || name.equals("profgate.Chunk");
    }

    private void copyCheckpoint(Input body) {
      int event = out.beginCheckpoint(body, lastCheckpoint);
      out.u8(body.u8());
      Output pools = new Output(0);
      int kept = 0;
      for (int left = body.count(); left > 0; left--) {
        kept += copyPool(body, pools) ? 1 : 0;
      }
      out.varint(kept).copy(pools.array(), 0, pools.size()).endEvent(event);
      lastCheckpoint = event;
    }

    /** Returns false for a pool that is left empty, which the JDK's reader would refuse. */
    private boolean copyPool(Input body, Output pools) {
      Type type = chunk.metadata.type(body.varint());
      boolean isStacks = type.name.equals(STACK);
      Output entries = new Output(0);
      int kept = 0;
      for (int left = body.count(); left > 0; left--) {
        int from = body.position();
        long key = body.varint();
        body.skip(type);
        if (!isStacks || hasStack(key)) {
          entries.copy(chunk.bytes, from, body.position());
          kept++;
        }
      }
      if (kept > 0) {
        pools.varint(type.id).varint(kept).copy(entries.array(), 0, entries.size());
      }
      return kept > 0;
    }

    private void write(Sample sample) {
      long[] values = sample.values.clone();
      long times = 1;
      long weight = sample.amount;
      if (sample.role == Role.CPU) {
        times = cpuUnits.of(sample.amount);
      } else if (sample.role == Role.WALL) {
        weight = wallUnits.of(sample.amount);
        // Without batches, a wall sample is an execution sample, which would pass for CPU time.
        times = weight > 0 && sample.layout.weight >= 0 ? 1 : 0;
      }
      if (sample.layout.weight >= 0) {
        values[sample.layout.weight] = weight;
      }
      for (long i = 0; i < times; i++) {
        out.event(sample.layout.type.id, values);
      }
    }
  }
}
