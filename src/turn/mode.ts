import type { Settings } from "../config/settings.js";
import type { Engine, Prepared, TurnState } from "../engine/engine.js";
import type { Turn } from "../request/turn.js";
import type { HeaderMap } from "../upstream/headers.js";
import type { Recovery } from "./recover.js";
import { noticeOf, type Report, reportHeaders } from "./report.js";
import type { Attempt } from "./send.js";

/** How Pleat treats turns: it compacts them, or only observes. */
export interface Mode {
  engine: Engine;
  /** Whether the upstream gets the view, and not the history. */
  folds: boolean;
  /** Whether chat commands are Pleat's to answer. */
  commands: boolean;
  forward(turn: Turn, state: TurnState): Promise<Attempt>;
  headers(turn: Turn, report: Report): HeaderMap;
  notice(prepared: Prepared): string;
}

export function compacting(engine: Engine, recovery: Recovery, settings: Settings): Mode {
  return {
    engine,
    folds: true,
    commands: settings.features.commands,
    async forward(turn, state) {
      const forced = turn.call.compaction === "force" ? await engine.compact(turn, state, { keep: "turn" }) : undefined;
      return recovery.sendUntilItFits(turn, await engine.prepare(turn, forced?.state ?? state));
    },
    headers: reportHeaders,
    notice: (prepared) => noticeOf(settings, prepared),
  };
}
