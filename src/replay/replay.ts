import { request } from "undici";
import type { Price, Settings } from "../config/settings.js";
import { chat } from "../dialects/chat/index.js";
import { InputError } from "../errors.js";
import { parseJson } from "../json/values.js";
import { BatchDropper } from "./batch-dropper.js";
import { type Part, tokensOf } from "./meter.js";
import type { Recording } from "./recording.js";
import { openSandbox } from "./sandbox.js";
import { SlowSummariser } from "./slow-summariser.js";
import type { SummaryClient } from "./summary-client.js";
import { identifiersIn, type Score, Tally } from "./tally.js";

export interface Scorecard {
  window: number;
  /** What Pleat folded for and the oldest messages were dropped for, where that is less than the window. */
  contextBudget: number | null;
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
  /** After the last turn, each of `asked` is put to Pleat alone at the end of `conversation`, with this output cap. */
  asking: { conversation: readonly Part[]; asked: readonly Part[]; cap: number };
  client: SummaryClient | undefined;
  onTurn(done: number, total: number): void;
}

export interface Played {
  card: Scorecard;
  /** What Pleat sent for each question, or nothing where that was refused. */
  views: (readonly Part[])[];
  /** The tokens of Pleat's own calls, those for the questions included. */
  summaries: { input: number; output: number };
  /** The searches for which the embedding model had nothing in time. */
  byWords: number;
}

const OPENING = Buffer.from('{"model":"recorded","messages":[');
const COMMA = Buffer.from(",");

/** The largest prompt of a client that drops messages. It has Pleat's budget and reserve, and leaves room for `cap`. */
export function roomIn(window: number, { compaction, contextBudget }: Settings, cap = 0): number {
  const working = Math.min(window, contextBudget ?? window);
  return Math.min(window - cap, working - Math.min(compaction.reserveTokens, working / 4));
}

/** Plays a conversation through the real proxy. Replies come from the recording, and summaries from `settings.compaction.model` if set. */
export async function replay(
  { meter, tools, system, history: parts, turns }: Recording,
  settings: Settings,
  { window, price, asking, client, onTurn }: ReplayOptions,
): Promise<Played> {
  const fixed = tools ? [tools, ...system] : system;
  const neededBy = neededIdentifiers(parts);

  const summariser = new SlowSummariser();
  const waited = new Set<number>();
  const now = { at: 0, prompt: [] as readonly Part[] };
  const reply = (prompt: readonly Part[]) => {
    now.prompt = prompt;
    return parts[now.at]?.json ?? '{"role":"assistant","content":"OK."}';
  };
  // Each call's usage sizes the next, so a run is the same again only where its calls come one at a time.
  const own = client ? { ...settings, limits: { ...settings.limits, summaries: 1 } } : settings;
  const ownCalls: (readonly Part[])[] = [];
  const onOwnCall = (prompt: readonly Part[]) => void ownCalls.push(prompt);
  const script = { window, reply, summary: () => summariser.summary(), onOwnCall };
  const sandbox = await openSandbox(own, script, meter, { client });
  sandbox.compactions.on("awaited", () => {
    waited.add(now.at);
    summariser.hurry();
  });
  const send = async (messages: readonly Part[], members: string) => {
    const items = messages.flatMap(({ bytes }, at) => (at === 0 ? [bytes] : [COMMA, bytes]));
    const body = Buffer.concat([OPENING, ...items, Buffer.from(`]${members}}`)]);
    const response = await request(`${sandbox.origin}/v1/chat/completions`, {
      method: "POST",
      body,
      headersTimeout: 0,
    });
    await response.body.dump();
    return response;
  };
  const stopIfFailed = () => {
    if (!client?.failure) return;
    throw new InputError(
      `A summary call failed: ${client.failure}. The same command goes on from here, and --mock-summaries does without.`,
    );
  };

  const tallies = { pleat: new Tally(), noProxy: new Tally(), dropOldest: new Tally() };
  // A background call races the turn that starts it. It is entered after that turn, so that no run differs from another.
  const enterOwnCalls = () => {
    for (const prompt of ownCalls.splice(0)) tallies.pleat.addOwnCall(prompt);
  };
  const { contextBudget = window } = settings;
  const card = {
    window,
    contextBudget: contextBudget < window ? contextBudget : null,
    turns: turns.length,
    compactions: 0,
    degradedTurns: 0,
  };
  const dropper = new BatchDropper(roomIn(window, settings) - tokensOf(fixed));
  try {
    for (const [done, { reply: recorded, at }] of turns.entries()) {
      Object.assign(now, { at, prompt: [] });
      const response = await send([...system, ...parts.slice(0, at)], tools ? `,"tools":${tools.json}` : "");
      await summariser.endTurn(sandbox.idle);
      stopIfFailed();
      card.compactions = Math.max(card.compactions, Number(response.headers["x-pleat-compactions"] ?? 0));
      if (response.headers["x-pleat-degraded"]) card.degradedTurns++;

      const needed = neededBy(at);
      const whole = [...fixed, ...parts.slice(0, at)];
      const dropped = [...fixed, ...dropper.keep(parts.slice(0, at))];
      tallies.pleat.add(now.prompt, response.statusCode === 200, needed, recorded.tokens);
      enterOwnCalls();
      tallies.noProxy.add(whole, tokensOf(whole) <= window, needed, recorded.tokens);
      tallies.dropOldest.add(dropped, tokensOf(dropped) <= window, needed, recorded.tokens);
      onTurn(done + 1, turns.length);
    }
    summariser.hurry();
    await sandbox.idle();
    enterOwnCalls();
    const { input, output } = await sandbox.metrics.spent();
    const pleat = tallies.pleat.score(price, { input: settings.compaction.model ? input : 0, output }, waited.size);
    const scores = { pleat, noProxy: tallies.noProxy.score(price), dropOldest: tallies.dropOldest.score(price) };

    const views: Played["views"] = [];
    for (const question of asking.asked) {
      await sandbox.idle();
      Object.assign(now, { at: parts.length, prompt: [] });
      const { statusCode } = await send([...asking.conversation, question], `,"max_tokens":${asking.cap}`);
      stopIfFailed();
      views.push(statusCode === 200 ? now.prompt : []);
    }
    if (client) await sandbox.idle();
    const [summaries, byWords] = await Promise.all([sandbox.metrics.spent(), sandbox.metrics.searchesByWords()]);
    return { card: { ...card, ...scores }, views, summaries, byWords };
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
