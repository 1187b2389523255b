/** Stored text can hold escape sequences, which a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, "\uFFFD");
}

/** Columns padded to their widest cell. Those from `numbersFrom` on, and before `numbersTo`, are set to the right. */
export function table(rows: readonly (readonly string[])[], numbersFrom = Infinity, numbersTo = Infinity): string {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0)) ?? [];
  const pad = (cell: string, column: number) =>
    cell[column >= numbersFrom && column < numbersTo ? "padStart" : "padEnd"](widths[column] ?? 0);
  return printable(rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n"));
}

export const figure = (count: number) => Math.round(count).toLocaleString("en");

export function bar(share: number, width: number): string {
  const filled = Math.round(Math.min(1, share) * width);
  return "█".repeat(filled) + "·".repeat(width - filled);
}

/** Prints `value` for a program under `--json`, and else `text` for a person. */
export function show(options: { json?: boolean }, value: unknown, text: string): void {
  console.log(options.json ? JSON.stringify(value, null, 2) : printable(text));
}
