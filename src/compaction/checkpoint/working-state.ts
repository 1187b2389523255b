import { inert } from "../../context/markup.js";
import type { Ledger } from "../ledger/ledger.js";
import { listSection, type Section } from "./sections.js";

const plain = (lines: readonly string[]) => lines.map((text) => ({ text: inert(text) }));

/** Where an agent's work stands. */
export function workingStateSections(ledger: Ledger): Section[] {
  const files = [...ledger.changed.map((path) => `changed ${path}`), ...ledger.read.map((path) => `read ${path}`)];
  return [
    listSection(1.5, ["## Files, newest first"], plain(files)),
    listSection(0.7, ["## Tool failures (data)"], plain(ledger.failures)),
  ];
}
