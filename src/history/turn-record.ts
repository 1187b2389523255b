// What is kept of each turn, and of each call of Pleat's own. None of it is text, so it is kept with transcripts off too.
import type { Conversation } from "./conversation.js";
import type { ModelTokens } from "./tokens.js";

/** A call's tokens, as its upstream reported them. */
export interface Usage {
  /** All of the prompt. */
  input: ModelTokens | undefined;
  output: ModelTokens | undefined;
  /** The parts of `input` that came from the prompt cache, and that went into it at a price of its own. */
  cached?: ModelTokens | undefined;
  cacheWritten?: ModelTokens | undefined;
}

/** A model by the name that its upstream was given, and that upstream's id. */
export type CalledModel = Record<"model" | "upstream", string>;

/** What can fill a window. The order is stored, so it never changes. */
export const WINDOW_PARTS = ["system", "tools", "instructions", "checkpoint", "quotes", "tail"] as const;
export type WindowPart = (typeof WINDOW_PARTS)[number];

export interface TurnFacts extends CalledModel {
  /** Why it was degraded. */
  degradations: readonly string[];
  /** How often the upstream refused it before it answered. */
  retries: number;
  /** The id of the checkpoint that the model got. */
  checkpoint: string | undefined;
  parts: Readonly<Record<WindowPart, ModelTokens>>;
  usage: Usage;
  /** Pleat only observed: the request went as it came, and the turn's figures are what it would have sent. */
  observed: boolean;
}

/** The figures of one turn. `length` counts the messages in its request. */
export interface TurnFigures extends Pick<Conversation, "generation" | "received" | "sent" | "window"> {
  /** No two turns of a conversation that have `facts` have the same. */
  at: number;
  action: string;
  length: number;
  /** Tokens that repeat the previous turn's prefix: of those sent, and had nothing been changed. */
  cacheable: ModelTokens;
  cacheableUnchanged: ModelTokens;
  /** Formats 1 to 4 have none. */
  facts: TurnFacts | undefined;
}

/** A stored turn, numbered from 1. */
export interface TurnRecord extends TurnFigures {
  number: number;
  /** Whether its request can be had again. */
  recorded: boolean;
}

/** Where the transcript has a request's messages. Records store it under these names. */
export interface Anchor {
  /** The hash under which the last of them is stored. */
  end: string;
  /** The same for its reply, where it got one. */
  reply?: string | undefined;
  /** Where its client has dropped messages: how many it kept in front of those. */
  front?: number | undefined;
}

/** Whether a turn ends on none of the messages whose hashes are `active`. */
export const isAbandoned = ({ end, reply }: Anchor, active: ReadonlySet<string>) => !active.has(reply ?? end);

/** A call of Pleat's own. Of a summary or memory call, Pleat counts the `input` and `output` that are not reported. */
export interface OwnCall extends CalledModel {
  at: number;
  purpose: string;
  usage: Usage;
  /** The chain hash of the last message that its compaction was to fold. */
  folded?: string | undefined;
  /** Why it gave nothing, or why its answer was not taken. It quotes no text. */
  failure?: string | undefined;
}

export const calledModel = ({ model, upstream }: { model: string; upstream: { id: string } }): CalledModel => ({
  model,
  upstream: upstream.id,
});
