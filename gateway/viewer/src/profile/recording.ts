// The data that formats/html writes. html_write.h describes the bytes.

const VERSION = 3;

/** Every stack as one tree. Node 0 is the root, and a parent comes before its children. */
export interface Stacks {
  names: string[];
  parent: Uint32Array;
  name: Uint32Array;
  kind: Uint8Array;
  /** 1 for a method of the application. */
  application: Uint8Array;
}

/** The samples of one profile type, in columns. Times are microseconds from the recording's start. */
export interface Profile {
  type: string;
  unit: string;
  /** Why the recording holds only a part of this profile, or "". */
  lowerBoundReason: string;
  /** False if the input had no timestamps. */
  timed: boolean;
  time: Float64Array;
  /** Of a batched sample: its `count` samples lie evenly from its time to this much later. Else 0. */
  duration: Float64Array;
  node: Uint32Array;
  thread: Uint32Array;
  value: Float64Array;
  count: Float64Array;
  /** 1 for the sample of an idle thread. */
  idle: Uint8Array;
}

export interface Recording {
  title: string;
  /** A whole second since the epoch. */
  startSecond: number;
  threads: { name: string; pool: string }[];
  stacks: Stacks;
  profiles: Profile[];
  /** Of the heap, in bytes. They are in the order of time, and so are the pauses. */
  readings: { time: number; used: number | null; committed: number | null }[];
  pauses: { time: number; duration: number }[];
  /** The JSON of `profgate explain`, or "". */
  findings: string;
}

class Reader {
  private at = 0;
  private readonly utf8 = new TextDecoder();

  constructor(private readonly bytes: Uint8Array) {}

  // Multiplies, since shifts would cut the value to 32 bits.
  number(): number {
    let value = 0;
    for (let scale = 1; this.at < this.bytes.length; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new Error("its data ends early");
  }

  /** It is written as one more than itself, or as 0 if it is unknown. */
  numberIfKnown(): number | null {
    const number = this.number();
    return number ? number - 1 : null;
  }

  text(): string {
    const size = this.number();
    this.at += size;
    return this.utf8.decode(this.bytes.subarray(this.at - size, this.at));
  }

  list<Item>(item: () => Item): Item[] {
    return Array.from({ length: this.number() }, item);
  }

  column<Column extends Uint8Array | Uint32Array | Float64Array>(column: Column): Column {
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }
}

function readStacks(input: Reader): Stacks {
  const names = input.list(() => input.text());
  const size = input.number();
  return {
    names,
    parent: input.column(new Uint32Array(size)).map((distance, node) => node - distance),
    name: input.column(new Uint32Array(size)),
    kind: input.column(new Uint8Array(size)),
    application: input.column(new Uint8Array(size)),
  };
}

function readProfile(input: Reader): Profile {
  const head = {
    type: input.text(),
    unit: input.text(),
    lowerBoundReason: input.text(),
    timed: input.number() !== 0,
  };
  const size = input.number();
  const time = input.column(new Float64Array(size));
  for (let i = 1; i < size; i++) time[i] += time[i - 1];
  return {
    ...head,
    time,
    duration: input.column(new Float64Array(size)),
    node: input.column(new Uint32Array(size)),
    thread: input.column(new Uint32Array(size)),
    value: input.column(new Float64Array(size)),
    count: input.column(new Float64Array(size)),
    idle: input.column(new Uint8Array(size)),
  };
}

const byTime = (a: { time: number }, b: { time: number }): number => a.time - b.time;

export function readRecording(bytes: Uint8Array): Recording {
  const input = new Reader(bytes);
  const version = input.number();
  if (version !== VERSION) throw new Error(`its data has version ${version}, not ${VERSION}`);
  return {
    title: input.text(),
    startSecond: input.number(),
    threads: input.list(() => ({ name: input.text(), pool: input.text() })),
    stacks: readStacks(input),
    profiles: input.list(() => readProfile(input)),
    readings: input
      .list(() => ({
        time: input.number(),
        used: input.numberIfKnown(),
        committed: input.numberIfKnown(),
      }))
      .sort(byTime),
    pauses: input.list(() => ({ time: input.number(), duration: input.number() })).sort(byTime),
    findings: input.text(),
  };
}

/** Reads a recording that is gzipped and then in base64, as a page holds it. */
export async function unpackRecording(base64: string): Promise<Recording> {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const plain = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return readRecording(new Uint8Array(await new Response(plain).arrayBuffer()));
}
