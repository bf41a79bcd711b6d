// A lane for each thread pool or thread, which shows when it had samples.
import type { Range } from "../profile/samples";
import { bars, highest, timeAxis } from "./bars";
import { element } from "./dom";
import { meter, Table } from "./table";
import { countText, percentText, quantityText } from "./text";

export interface ThreadLoad {
  name: string;
  /** How many threads the lane stands for. */
  threads: number;
  total: number;
  cells: ArrayLike<number>;
}

export class ThreadTable<Lane extends ThreadLoad> {
  private readonly table: Table<Lane>;
  readonly root: HTMLElement;
  private unit = "";
  private total = 0;
  private peak = 0;

  /** `nameCell` makes the link or button that leads on from a lane. */
  constructor(nameCell: (lane: Lane) => Node | string) {
    const amount = ({ total }: Lane): HTMLElement =>
      Object.assign(meter(quantityText(total, this.unit), total / this.total), {
        title: percentText(total, this.total),
      });
    this.table = new Table<Lane>(
      "Threads",
      [
        { title: "Name", share: 1, order: ({ name }) => name, cell: nameCell },
        {
          title: "Threads",
          px: 66,
          numeric: true,
          order: ({ threads }) => threads,
          cell: ({ threads }) => element("span", { title: countText(threads, "thread") }, String(threads)),
        },
        { title: "Total", px: 90, numeric: true, order: ({ total }) => total, cell: amount },
        { title: "When", share: 3, cell: ({ name, cells }) => bars(cells, this.peak, `${name} over time`) },
      ],
      2,
    );
    this.root = this.table.root;
  }

  /** The range is in microseconds since 1970. All lanes share one scale. */
  show(lanes: Lane[], unit: string, range: Range, isCurrent?: (lane: Lane) => boolean): void {
    this.unit = unit;
    this.total = lanes.reduce((sum, { total }) => sum + total, 0);
    this.peak = highest(lanes.map(({ cells }) => highest(cells)));
    this.table.setTitle(3, timeAxis(range));
    this.table.show(lanes, isCurrent);
  }
}
