import "./Table.css";
import type { ReactNode } from "react";

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ReactNode;
  /** A number is aligned right. The wide column takes the spare width, and its text is truncated. */
  kind?: "number" | "wide";
  /** Hides the column on a phone. */
  desktopOnly?: boolean;
}

interface Props<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  rowKey: (row: Row) => string;
}

/** A table with one row for each item. A column that is `false` is left out, and on a phone each row wraps. */
export function Table<Row>({ label, columns, rows, rowKey }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <div className="table" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ name, kind, desktopOnly }) => (
              <th key={name} data-kind={kind} data-desktop-only={desktopOnly}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {shown.map(({ name, cell, kind, desktopOnly }) => (
                <td key={name} data-kind={kind} data-label={name} data-desktop-only={desktopOnly}>
                  {cell(row) || <span className="muted table-empty">–</span>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
