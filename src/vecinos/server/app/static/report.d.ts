// The types of report.js, which pages.py makes from the script of the page of predictions.

/** What `vecinos.report.predictions.script_data` returns. Only the report's script reads it. */
export interface Data {
  readonly opaque: unique symbol;
}

export interface Hooks {
  /** What an open row shows, in place of the page's own. Rows count from 0. */
  detail?(row: number): HTMLElement;
  /** Called with each row of the table as it is made. */
  onRow?(row: number, line: HTMLElement): void;
  /** Called when rows have been opened or closed. */
  onOpened?(rows: number[]): void;
  /** The rows that are open at first. */
  opened?: number[];
  /** What goes in the heading of each listed neighbour, given its position among `known` rows. */
  heading?(known: number, name: string): HTMLElement;
  /** Once this is aborted, the table no longer listens to the window. */
  signal?: AbortSignal;
}

/** Draw the parts of the first row's detail. */
export function rowOf(
  data: Data,
  hooks: Hooks,
): { summary: HTMLElement; comparables: HTMLElement; prediction: string };

/** Fill in the table of `prediction_table.html`, which must be in the page. */
export function tableOf(
  data: Data,
  hooks: Hooks,
): { replaceRow(row: number, data: Data): void };
