declare module "*.css";

// The package has no types. This is the part of it that we call.
declare module "d3-flame-graph" {
  import type { Selection } from "d3-selection";

  export interface Cell<Datum> {
    data: Datum;
  }

  export interface Chart<Datum> {
    (selection: Selection<HTMLElement, Datum, null, undefined>): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    inverted(rootOnTop: boolean): this;
    resetHeightOnZoom(reset: boolean): this;
    transitionDuration(milliseconds: number): this;
    setLabelHandler(label: (cell: Cell<Datum>) => string): this;
    setColorMapper(colour: (cell: Cell<Datum>) => string): this;
  }

  export default function flamegraph<Datum>(): Chart<Datum>;
}
