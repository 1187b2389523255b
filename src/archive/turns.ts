import type { View } from "../context/view.js";
import { dialectNamed } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { branchTo, type Transcript } from "../history/transcript.js";
import type { TurnRecord } from "../history/turn-record.js";
import type { WithStore } from "./eraser.js";
import type { Spending } from "./savings.js";
import { type Seen, seenIn } from "./seen.js";

/** A turn as the API and the CLI show it. What it has no record of is `null`. */
export function describeTurn(turn: TurnRecord) {
  const { number, at, action, length, generation, received, sent, window, recorded, facts } = turn;
  const { input = null, cached = null, cacheWritten = null, output = null } = facts?.usage ?? {};
  return {
    turn: number,
    createdAt: new Date(at).toISOString(),
    model: facts?.model ?? null,
    action,
    degraded: facts?.degradations ?? null,
    retries: facts?.retries ?? null,
    observed: facts?.observed ?? null,
    messages: length,
    compactions: generation,
    checkpoint: facts?.checkpoint ?? null,
    tokensReceived: received,
    tokensSent: sent,
    window,
    parts: facts?.parts ?? null,
    usage: facts ? { input, cached, cacheWritten, output } : null,
    recorded,
  };
}

/** Why a turn's request cannot be had. */
export function whyNoRecord({ number, facts, recorded }: TurnRecord): string {
  if (recorded) return `The record of turn ${number} is damaged, or refers to a text that the store lacks.`;
  const why = facts ? "pleat.transcripts was off" : "it is from before Pleat kept them";
  return `Turn ${number} has no record of its request, since ${why}.`;
}

/** What is stored of a conversation's turns. */
export class TurnArchive {
  constructor(private readonly run: WithStore) {}

  /** Oldest first. */
  list(conversation: Conversation, page?: { offset: number; limit: number }): Promise<TurnRecord[]> {
    return this.run(({ turns }) => turns.of(conversation, page));
  }

  count(conversation: Conversation): Promise<number> {
    return this.run(({ turns }) => turns.count(conversation));
  }

  /** `number` is as someone has typed it. */
  async numbered(conversation: Conversation, number: string): Promise<TurnRecord> {
    const isNumber = /^[1-9]\d{0,8}$/.test(number);
    const [turn] = isNumber ? await this.list(conversation, { offset: Number(number) - 1, limit: 1 }) : [];
    if (turn) return turn;
    const count = await this.count(conversation);
    const has = count === 0 ? "It has had none." : `Its turns are numbered from 1 to ${count}.`;
    throw new ApiError(404, "turn_not_found", `This conversation has no such turn. ${has}`);
  }

  spending(conversation: Conversation): Promise<Omit<Spending, "turns"> & { turns: TurnRecord[] }> {
    return this.run(async ({ turns }) => ({
      conversation,
      turns: await turns.of(conversation),
      calls: await turns.calls(conversation),
    }));
  }

  /** The body as it went upstream. `claim` is told its size first, and may refuse it by throwing. */
  async request(conversation: Conversation, turn: TurnRecord, claim?: (bytes: number) => void): Promise<Buffer> {
    const recorded = await this.#read(conversation, turn, claim);
    if (!recorded) throw new ApiError(409, "no_record", whyNoRecord(turn));
    return recorded.body;
  }

  /** By each turn's time, the hashes under which its request and its reply end in the transcript. */
  anchors(conversation: Conversation, turns: readonly TurnRecord[]) {
    const times = turns.flatMap(({ at, recorded }) => (recorded ? at : []));
    return this.run(({ records }) => records.anchors(conversation, times));
  }

  /** What the model saw on a turn, where that is recorded. */
  async seen({ conversation, messages }: Transcript, turn: TurnRecord): Promise<Seen | undefined> {
    const recorded = await this.#read(conversation, turn);
    if (!recorded) return undefined;
    const { end, front = 0, dialect, body } = recorded;
    const branch = branchTo(messages, end);
    // Its first messages may be from a time when transcripts were off, which leaves the others unnumbered.
    const history =
      branch.length < turn.length ? [] : [...branch.slice(0, front), ...branch.slice(front - turn.length)];
    const view: View | undefined = recorded.view.length > 0 ? JSON.parse(recorded.view.toString()) : undefined;
    return seenIn(dialectNamed(dialect), body, view, history);
  }

  async #read(conversation: Conversation, { at, recorded }: TurnRecord, claim?: (bytes: number) => void) {
    const admits = (bytes: number) => {
      claim?.(bytes);
      return true;
    };
    return recorded ? this.run(({ records }) => records.read(conversation, at, admits)) : undefined;
  }
}
