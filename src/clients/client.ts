import type { Launch } from "./launch.js";

/** Who a text is from. A `quotation` is code or a document that the person sent, but not their own words. */
export type Origin = "person" | "quotation" | "instruction" | "scaffolding" | "tool" | "assistant";

/** A stretch that an app puts into a user or system message. */
export interface Frame {
  /** A `person` frame only wraps their words. An `assistant` one is the app's own summary. */
  origin: Origin;
  /** A tag's name, or how the text opens: at the start of a message or content part, or right after another frame. */
  opens: string | RegExp;
  /** Such an opening counts at the start of any line. */
  trails?: true;
  /** What such a text ends with. By default it takes the rest of its part, and a tool's result the whole message. */
  closes?: RegExp;
  /** Its first group is the person's own words inside the frame. */
  words?: RegExp;
  /** Of the frames of one kind, the newest replaces the others. By default each frame is a kind. A group in `opens` adds to it. */
  kind?: string;
  /**
   * `several`: it holds things of several kinds, which their first words tell apart. `once`: it is of no use later.
   * `break`: it ends the turn before it, as a poll or an interruption does. `dismissal`: all before it were made-up examples.
   */
  use?: "several" | "once" | "break" | "dismissal";
}

/** What Pleat knows about one app. Requests are not told apart by app, so all but `launch` applies to every request. */
export interface Client {
  /** The headers in which it names its conversation, in lower case. */
  idHeaders?: readonly string[];
  /** The headers that name a subagent, whose requests share the id but are a conversation of their own. */
  subagentHeaders?: readonly string[];
  /** The first that matches counts, and an opening goes before a tag. */
  frames?: readonly Frame[];
  /** The tools whose result is the person's answer, in the first group of `words`. */
  asks?: { tools: readonly string[]; words: RegExp };
  launch?: Launch;
}

/** A frame for each of the tags in `names`, which spaces separate. */
export const tags = (origin: Origin, names: string): Frame[] => names.split(/\s+/).map((opens) => ({ origin, opens }));
