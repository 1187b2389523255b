// What a view says about the tools with which a model reads what Pleat has left out. src/mcp/ serves them.
import type { EstimatedTokens } from "../history/tokens.js";

/** Clients put their own prefix in front, so these are names that no other tool ends in. */
export const LOOKUP_TOOLS = { search: "search_folded", read: "read_folded" } as const;

/** A client that defers the tools may show the model nothing of them but this. */
export const SERVER_INSTRUCTIONS = `Once Pleat has folded this conversation's earlier messages into a record, ${LOOKUP_TOOLS.search} and ${LOOKUP_TOOLS.read} get them back.`;

/** The first `folded` messages of a history. The chain hash of the last names them, on whichever branch they are. */
export interface Lookup {
  hash: string;
  folded: number;
}

/** An edit that says in its message where the whole of it can be read. */
export type Findable = { findable?: boolean };

/** About what the texts below take. They are not counted, so that a turn need not wait for the counter. */
export const NOTE_TOKENS: EstimatedTokens = 88;
export const POINTER_TOKENS: EstimatedTokens = 36;

export const lookupNote = ({ hash, folded }: Lookup) =>
  `Messages #1 to #${folded} are folded into the record below, and are stored whole. For a detail that it lacks, look before you guess, ask or redo work: the tool ${LOOKUP_TOOLS.search} finds passages, and ${LOOKUP_TOOLS.read} reads messages by number. Their names may have a prefix. Give both "conversation": "${hash}".`;

/** Where to read the message at `at`, of which the view has only a part. */
export const pointerTo = ({ hash }: { hash: string }, at: number) =>
  `${LOOKUP_TOOLS.read} has it whole: {"conversation": "${hash}", "from": ${at + 1}}`;
