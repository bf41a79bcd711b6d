// Chooses a recording's thread pool or thread, from a list or from their lanes.
import type { Recording } from "../profile/recording";
import { type Range, type Selection, samplesBy, sumByTime } from "../profile/samples";
import { Choice, type Options } from "../widgets/controls";
import { button, element } from "../widgets/dom";
import { type ThreadLoad, ThreadTable } from "../widgets/thread-table";

const CELLS = 120;
/** There may be a virtual thread for each request. */
const MOST_LANES = 200;

/** An ID is "" for all threads, or `p` and a pool's name, or `t` and a thread's position. */
interface Lane extends ThreadLoad {
  id: string;
}

export class ThreadChooser {
  readonly list = new Choice("Thread", (id) => this.choose(id), false);
  private readonly table = new ThreadTable<Lane>(({ id, name }) =>
    button(name, () => this.choose(id === this.chosen ? "" : id)),
  );
  private readonly title = element("summary");
  readonly lanes = element("details", { class: "thread-lanes", open: "" }, this.title, this.table.root);
  private chosen = "";

  constructor(
    private readonly recording: Recording,
    private readonly onChoose: () => void,
  ) {}

  get isNarrowed(): boolean {
    return this.chosen !== "";
  }

  /** For each of the recording's threads. */
  passing(): boolean[] {
    return this.recording.threads.map(({ pool }, i) => ["", `p${pool}`, `t${i}`].includes(this.chosen));
  }

  /** The selection must have the samples of all threads. */
  show(selection: Selection, unit: string, extent: Range): void {
    const { threads, startSecond } = this.recording;
    const { profile } = selection;
    const byThread = [...samplesBy(selection, (i) => profile.thread[i])];
    const byPool = [...samplesBy(selection, (i) => threads[profile.thread[i]].pool)];
    const heaviest = <Key>(groups: [Key, number[]][]): { key: Key; samples: number[]; total: number }[] =>
      groups
        .map(([key, samples]) => ({
          key,
          samples,
          total: samples.reduce((sum, i) => sum + selection.weights[i], 0),
        }))
        .sort((a, b) => b.total - a.total)
        .slice(0, MOST_LANES);
    const sizes = new Map<string, number>();
    for (const [thread] of byThread)
      sizes.set(threads[thread].pool, (sizes.get(threads[thread].pool) ?? 0) + 1);

    const pools = heaviest(byPool);
    const shared = pools.filter(({ key }) => (sizes.get(key) ?? 0) > 1).map(({ key }) => `p${key}`);
    const ids = new Set(["", ...shared, ...heaviest(byThread).map(({ key }) => `t${key}`), this.chosen]);
    const options: Options = [...ids].map((id) => [id, this.nameOf(id)]);
    this.list.show(options, this.chosen);
    this.list.root.hidden = !this.chosen && byThread.every(([thread]) => !threads[thread].name);
    this.lanes.hidden = this.list.root.hidden || !profile.timed;
    if (this.lanes.hidden) return;

    const pool = this.chosenPool();
    const groups =
      pool === null
        ? pools.map((group) => ({ ...group, id: `p${group.key}`, threads: sizes.get(group.key) ?? 0 }))
        : heaviest(byThread.filter(([thread]) => threads[thread].pool === pool)).map((group) => ({
            ...group,
            id: `t${group.key}`,
            threads: 1,
          }));
    const lanes = groups.map(({ id, threads, samples, total }) => ({
      id,
      name: this.nameOf(id),
      threads,
      total,
      cells: sumByTime(selection, samples, extent, CELLS),
    }));
    const some = lanes.length === MOST_LANES ? `, the ${MOST_LANES} largest` : "";
    this.title.textContent =
      (pool === null ? "Thread pools" : `The threads of ${this.nameOf(`p${pool}`)}`) + some;
    const range = { from: startSecond * 1e6 + extent.from, to: startSecond * 1e6 + extent.to };
    this.table.show(lanes, unit, range, ({ id }) => id === this.chosen);
  }

  private chosenPool(): string | null {
    if (!this.chosen) return null;
    const rest = this.chosen.slice(1);
    return this.chosen.startsWith("p") ? rest : this.recording.threads[Number(rest)].pool;
  }

  private nameOf(id: string): string {
    if (!id) return "All threads";
    const rest = id.slice(1);
    return (id.startsWith("p") ? rest : this.recording.threads[Number(rest)].name) || "[unnamed]";
  }

  private choose(id: string): void {
    this.chosen = id;
    this.onChoose();
  }
}
