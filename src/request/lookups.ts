import type { Settings } from "../config/settings.js";
import { LOOKUP_TOOLS, type Lookup, SERVER_INSTRUCTIONS } from "../context/lookup.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Message } from "../history/message.js";
import { isByApp } from "../history/signs.js";
import { mayHold } from "../history/tally.js";
import { parseBytes } from "../json/bytes.js";
import type { ParsedRequest } from "./request.js";
import type { Turn } from "./turn.js";

const known = new WeakMap<ParsedRequest, boolean>();

const namesTool = (text: string | Buffer) => text.includes(LOOKUP_TOOLS.read);
/** An app lists deferred tools by their prefixed names or their server's words. A project's notes may only mention one. */
const listsTool = (text: string) => text.includes(`_${LOOKUP_TOOLS.read}`) || text.includes(SERVER_INSTRUCTIONS);
const listedByApp = ({ text, spans }: Message) =>
  spans?.some(({ origin, from, to }) => isByApp(origin) && listsTool(text.slice(from, to)));

/** How the model can look up what a checkpoint has folded. A store that is down for now changes nothing in the view. */
export function lookupFor({ request }: Turn, settings: Settings, checkpoint?: Checkpoint): Lookup | undefined {
  // A fleeting digest is for a client whose messages are not stored under their own hashes.
  if (!checkpoint || checkpoint.fleeting || !canLookUp(request, settings)) return undefined;
  return { hash: checkpoint.storedHash ?? checkpoint.hash, folded: checkpoint.cut };
}

/** Whether it can read a message that the view shortens. Those of a client that slides are stored under other hashes. */
export const isFindable = ({ request, conversation }: Turn, settings: Settings) =>
  !conversation.slide && canLookUp(request, settings);

/** Whether the model can call Pleat's tools in this request, at once or after a search for them. */
function canLookUp(request: ParsedRequest, { storage }: Settings): boolean {
  if (!storage.transcripts) return false;
  const offers = known.get(request) ?? findTools(request);
  known.set(request, offers);
  return offers;
}

function findTools({ dialect, fields, history, systemMessages }: ParsedRequest): boolean {
  const { tools, deferredTools = [], instructions } = fields;
  const leading = systemMessages.some(namesTool)
    ? systemMessages.flatMap((item) => dialect.content(parseBytes(item)) ?? [])
    : [];
  // Tools are also put into effect by items, which may be the only ones that a request has.
  const added = [...leading, ...(mayHold(history, "sets") ? history : [])].flatMap(({ sets }) => sets ?? []);
  if ([tools, ...deferredTools, ...added].some(namesTool)) return true;
  // Without a tool, nothing can load those that are listed.
  if (tools === "" && added.length === 0) return false;
  return (
    [instructions, ...leading.map(({ text }) => text)].some(listsTool) ||
    (mayHold(history, "spans") && history.some(listedByApp))
  );
}
