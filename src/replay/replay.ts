import { request } from "undici";
import type { ImportedConversation } from "../archive/import-file.js";
import type { Price, Settings } from "../config/settings.js";
import { chat } from "../dialects/chat/index.js";
import { storedAs, systemMessagesAs } from "../dialects/index.js";
import { InputError } from "../errors.js";
import { branchTo } from "../history/transcript.js";
import { joinBytes } from "../json/bytes.js";
import { parseJson } from "../json/values.js";
import { Meter, type Part, tokensOf } from "./meter.js";
import { openSandbox } from "./sandbox.js";
import { SlowSummariser } from "./slow-summariser.js";
import { dropOldest, identifiersIn, type Score, Tally } from "./tally.js";

export interface Scorecard {
  window: number;
  turns: number;
  compactions: number;
  /** Turns for which the summariser failed, or whose newest messages were clipped. */
  degradedTurns: number;
  pleat: Score;
  noProxy: Score;
  dropOldest: Score;
}

export interface ReplayOptions {
  window: number;
  price: Price;
  onTurn(done: number, total: number): void;
}

/** Plays a conversation through the real proxy. Replies come from the recording, and summaries from `settings.compaction.model` if set. */
export async function replay(
  imported: ImportedConversation,
  settings: Settings,
  { window, price, onTurn }: ReplayOptions,
): Promise<Scorecard> {
  const meter = new Meter();
  const [systemMessages, messages] = [
    systemMessagesAs(chat, imported.systemMessages),
    storedAs(chat, branchTo(imported.messages, imported.head)),
  ];
  const tools = imported.tools ? JSON.stringify(imported.tools) : undefined;
  const fixed = await meter.parts([...(tools ? [tools] : []), ...systemMessages.map(String)]);
  const parts = await meter.parts(messages.map(String));
  const turns = parts.flatMap((reply, at) => (reply.role === "assistant" && at > 0 ? [{ reply, at }] : []));
  if (turns.length === 0)
    throw new InputError("This conversation has no reply of an assistant's, so it has no turn to play.");
  const neededBy = neededIdentifiers(parts);

  const summariser = new SlowSummariser();
  const waited = new Set<number>();
  const now = { at: 0, prompt: [] as readonly Part[] };
  const reply = (prompt: readonly Part[]) => {
    now.prompt = prompt;
    return parts[now.at]?.json ?? "";
  };
  const sandbox = await openSandbox(settings, { window, reply, summary: () => summariser.summary() }, meter);
  sandbox.compactions.on("awaited", () => {
    waited.add(now.at);
    summariser.hurry();
  });

  const tallies = { pleat: new Tally(), noProxy: new Tally(), dropOldest: new Tally() };
  const card = { window, turns: turns.length, compactions: 0, degradedTurns: 0 };
  const room = window - Math.min(settings.compaction.reserveTokens, window / 4);
  try {
    for (const [done, { reply: recorded, at }] of turns.entries()) {
      Object.assign(now, { at, prompt: [] });
      const body = joinBytes(
        '{"model":"recorded","messages":[',
        [...systemMessages, ...messages.slice(0, at)],
        tools ? `],"tools":${tools}}` : "]}",
      );
      const response = await request(`${sandbox.origin}/v1/chat/completions`, {
        method: "POST",
        body,
        headersTimeout: 0,
      });
      await response.body.dump();
      await summariser.endTurn(sandbox.idle);
      card.compactions = Math.max(card.compactions, Number(response.headers["x-pleat-compactions"] ?? 0));
      if (response.headers["x-pleat-degraded"]) card.degradedTurns++;

      const needed = neededBy(at);
      const [whole, dropped] = [[...fixed, ...parts.slice(0, at)], dropOldest(fixed, parts.slice(0, at), room)];
      tallies.pleat.add(now.prompt, response.statusCode === 200, needed, recorded.tokens);
      tallies.noProxy.add(whole, tokensOf(whole) <= window, needed, recorded.tokens);
      tallies.dropOldest.add(dropped, tokensOf(dropped) <= window, needed, recorded.tokens);
      onTurn(done + 1, turns.length);
    }
    const pleat = tallies.pleat.score(price, await sandbox.metrics.spent(), waited.size);
    return { ...card, pleat, noProxy: tallies.noProxy.score(price), dropOldest: tallies.dropOldest.score(price) };
  } finally {
    await sandbox.close();
  }
}

/** The identifiers that a reply took from earlier messages: in its tool calls, or in its text where there are no tools. */
function neededIdentifiers(parts: readonly Part[]): (at: number) => string[] {
  const usesTools = parts.some(({ role }) => role === "tool");
  const known = new Set<string>();
  return (at) => {
    const { calls = [], text = "" } = chat.content(parseJson(parts[at]?.json ?? "")) ?? {};
    const used = identifiersIn(usesTools ? calls.map((call) => call.arguments).join("\n") : text);
    const needed = used.filter((id) => known.has(id) || parts.slice(0, at).findLast((part) => part.text.includes(id)));
    for (const id of used) known.add(id);
    return needed;
  };
}
