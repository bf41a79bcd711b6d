// Draws a heat map on a canvas, in the colours of theme.css.
import { isInStripe, overlaps, type TimeSelection } from "../profile/samples";
import { type HeatGrid, SECOND } from "./heat-grid";
import { durationText, instantText } from "./text";

export const AXIS_LEFT_PX = 56;
export const SHADES = 8;
export const AXIS_BOTTOM_PX = 20;
const LABEL_PX = 110;

export interface HeatPicture {
  grid: HeatGrid;
  heightPx: number;
  values: Float64Array;
  /** Cells with this value or more get the strongest shade. */
  peak: number;
  selected: TimeSelection;
  cursor: number | null;
}

type Pen = CanvasRenderingContext2D;
type Theme = (name: string) => string;

function cellBox({ grid, heightPx }: HeatPicture, cell: number): [number, number, number, number] {
  const [column, row] = [Math.floor(cell / grid.rows), cell % grid.rows];
  const x = (at: number): number => AXIS_LEFT_PX + Math.round(at * grid.columnPx);
  const y = (at: number): number => Math.round((at * heightPx) / grid.rows);
  const gap = grid.columnPx >= 8 ? 1 : 0;
  return [x(column), y(row), x(column + 1) - x(column) - gap, y(row + 1) - y(row)];
}

function paintCells(pen: Pen, theme: Theme, picture: HeatPicture): void {
  const { grid, values, peak } = picture;
  const { range, stripe } = picture.selected;
  const shades = Array.from({ length: SHADES + 1 }, (_, shade) => theme(`--heat-${shade}`));
  const chosen = theme("--heat-selected");
  values.forEach((value, cell) => {
    const times = grid.rangeOf(cell, cell);
    if (!overlaps(times, grid.extent)) return;
    const inside =
      (range || stripe) &&
      (!range || overlaps(times, range)) &&
      (!stripe || isInStripe((times.from + times.to) / 2, stripe, grid.startSecond));
    const shade = value > 0 ? Math.min(SHADES, Math.ceil((SHADES * value) / peak)) : 0;
    pen.globalAlpha = (range || stripe) && !inside ? 0.3 : 1;
    pen.fillStyle = inside && !shade ? chosen : shades[shade];
    pen.fillRect(...cellBox(picture, cell));
  });
  pen.globalAlpha = 1;
}

function paintAxes(pen: Pen, theme: Theme, { grid, heightPx }: HeatPicture, widthPx: number): void {
  pen.fillStyle = theme("--muted");
  pen.font = `11px ${theme("font-family")}`;
  pen.textAlign = "right";
  pen.textBaseline = "top";
  for (let fifth = 0; fifth < 5; fifth++) {
    const label = fifth ? `+${durationText((grid.columnTime * fifth) / 5)}` : "0";
    pen.fillText(label, AXIS_LEFT_PX - 6, (heightPx * fifth) / 5 + 1);
  }
  pen.textAlign = "left";
  const every = [1, 2, 6, 12, 30, 60].find((columns) => columns * grid.columnPx >= LABEL_PX) ?? 60;
  const overADay = grid.range.to - grid.range.from > 86400 * SECOND;
  for (let column = 0; column < grid.columns; column += every) {
    const x = AXIS_LEFT_PX + Math.round(column * grid.columnPx);
    const instant = instantText(grid.startSecond * 1e3 + (grid.range.from + column * grid.columnTime) / 1e3);
    const label = overADay ? instant.slice(0, 16) : instant.slice(11, 19);
    if (x + 3 + pen.measureText(label).width > widthPx) break;
    pen.fillRect(x, heightPx, 1, 6);
    pen.fillText(label, x + 3, heightPx + 6);
  }
}

export function paintHeat(canvas: HTMLCanvasElement, picture: HeatPicture): void {
  const [width, height] = [canvas.clientWidth, picture.heightPx + AXIS_BOTTOM_PX];
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const theme: Theme = (name) => style.getPropertyValue(name);
  paintCells(pen, theme, picture);
  paintAxes(pen, theme, picture, width);
  if (picture.cursor === null) return;
  pen.strokeStyle = theme("--text");
  pen.strokeRect(...cellBox(picture, picture.cursor));
}
