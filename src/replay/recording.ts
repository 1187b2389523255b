import type { ImportedConversation } from "../archive/import-file.js";
import { chat } from "../dialects/chat/index.js";
import { storedAs, systemMessagesAs } from "../dialects/index.js";
import { InputError } from "../errors.js";
import { branchTo } from "../history/transcript.js";
import { Meter, type Part } from "./meter.js";

/** A saved conversation in the form of Chat Completions, measured. */
export interface Recording {
  meter: Meter;
  tools: Part | undefined;
  system: Part[];
  history: Part[];
  /** The replies, and their places in `history`. */
  turns: { reply: Part; at: number }[];
}

export async function recordingOf(imported: ImportedConversation): Promise<Recording> {
  const meter = new Meter();
  const [tools] = await meter.parts(imported.tools ? [JSON.stringify(imported.tools)] : []);
  const system = await meter.parts(systemMessagesAs(chat, imported.systemMessages).map(String));
  const history = await meter.parts(storedAs(chat, branchTo(imported.messages, imported.head)).map(String));
  const turns = history.flatMap((reply, at) => (reply.role === "assistant" && at > 0 ? [{ reply, at }] : []));
  if (turns.length === 0)
    throw new InputError("This conversation has no reply of an assistant's, so it has no turn to play.");
  return { meter, tools, system, history, turns };
}
