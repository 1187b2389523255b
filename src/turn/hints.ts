import { blameIn } from "../dialects/openai.js";
import { type Models, modelSettings } from "../models/models.js";
import type { Answer } from "../upstream/answer.js";
import type { Turn } from "./turn.js";

const SHARE_OF_WINDOW = 0.7;
const LOWEST_THRESHOLD = 1000;

/** Asks a provider to compact on its side too, where the settings say so and it has not refused. */
export class Hints {
  constructor(private readonly models: Models) {}

  /** The members to add to the request, if any. */
  for({ services, request, target }: Turn, window: number): Record<string, unknown> | undefined {
    const { dialect, fields } = request;
    const { serverCompaction } = modelSettings(target);
    const wanted = dialect.name === "chat" ? services.settings.features.chatServerCompaction : serverCompaction;
    if (!wanted || fields.hinted || this.models.profile(target).refusedHints.get()?.includes(dialect)) return undefined;
    const threshold = Math.max(LOWEST_THRESHOLD, serverCompaction?.threshold ?? Math.floor(window * SHARE_OF_WINDOW));
    return dialect.hint(threshold, fields);
  }

  /** Whether the hint may be why the request was refused. Many servers do not say which field they dislike. */
  suspected(answer: Answer): boolean {
    const { status, failure } = answer;
    if (!failure) return false;
    const blamed = blameIn(answer.form === "whole" ? answer.text : (answer.tap.opening?.data ?? ""));
    if (blamed === "hint") return true;
    // Inside a 200 there is no status to tell a refusal from a passing fault.
    const refused = status === 200 ? blamed !== "server" : status === 400 || status === 422;
    return refused && failure.kind === "other";
  }

  refuse({ request, target }: Turn): void {
    const { refusedHints } = this.models.profile(target);
    refusedHints.set([...new Set(refusedHints.get()).add(request.dialect)]);
  }
}
