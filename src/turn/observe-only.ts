import type { Compactor } from "../compaction/jobs/compactor.js";
import { BuiltInEngine, type EngineDeps } from "../engine/built-in.js";
import type { Mode } from "./mode.js";
import { learnFromRefusal } from "./refusals.js";
import { reportHeaders } from "./report.js";
import type { TurnSender } from "./send.js";

/** `pleat.observeOnly`: plans each turn and reports the plan, but asks no model and sends the request as it came. */
export function observeOnly(deps: EngineDeps & { compactor: Compactor }, sender: TurnSender): Mode {
  const { settings, compactor, models } = deps;
  const engine = new BuiltInEngine({
    ...deps,
    settings: { ...settings, features: { ...settings.features, compactAhead: false } },
    compactor: {
      prepare: () => {},
      join: async () => {},
      compact: (request) => compactor.digest(request, "fleeting", "observed", "observed compaction"),
    },
  });
  return {
    engine,
    folds: false,
    commands: false,
    async forward(turn, state) {
      const attempt = await sender.attempt(turn, await engine.prepare(turn, state), () => sender.post(turn));
      learnFromRefusal(models, turn, attempt);
      // These digests stand for the summaries that a model would have written.
      const degradations = attempt.prepared.degradations.filter((cause) => cause !== "digest");
      return { ...attempt, observed: true, prepared: { ...attempt.prepared, degradations } };
    },
    headers(turn, report) {
      const action = report.degradations.includes("store") ? report.action : "none";
      const done = reportHeaders(turn, { ...report, action, generation: 0, sent: report.received });
      return { ...done, "x-pleat-would": report.action, "x-pleat-would-send": String(report.sent) };
    },
    notice: () => "",
  };
}
