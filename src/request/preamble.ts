// What a request says around its history. Agents resend 100 KB of it on every turn, so it is read once while it stays the same.

import type { Dialect, Fields } from "../dialects/dialect.js";
import { shortHash } from "../history/identity.js";
import { sizeOf } from "../history/message.js";
import * as json from "../json/bytes.js";
import { asObject } from "../json/values.js";
import type { TokenCounts } from "./counts.js";
import { footprintOf, toDecode, toParse } from "./footprint.js";
import { type Claim, type Footprint, NOTHING, plus } from "./memory.js";
import { type ParsedRequest, systemItemsOf, type Unread } from "./request.js";
import { secretsIn } from "./secrets.js";

/** What follows from the bytes before and after the history. It refers to none of them, so it outlives its body. */
export interface Preamble
  extends Pick<ParsedRequest, "fields" | "systemTokens" | "toolTokens" | "systemHash" | "hasSecrets"> {
  /** What a request takes for it. */
  footprint: Footprint;
}

/** A longer name is no real model's, and is not looked up. */
const LONGEST_MODEL = 1000;

/** `systemAt` is where the system messages stand in `body`. */
export async function readPreamble(
  request: Pick<ParsedRequest, "dialect" | "envelope" | "systemMessages">,
  { body, systemAt }: { body: Buffer; systemAt: readonly json.Span[] },
  counts: TokenCounts,
  claim: Claim,
): Promise<Preamble | Unread> {
  const { dialect, envelope } = request;
  let footprint = NOTHING;
  const take = (more: Partial<Footprint>) => {
    claim.grow(more);
    footprint = plus(footprint, more);
  };

  const system = systemAt.map((span) => {
    take({ passing: toParse(body.subarray(span.from, span.to)) });
    const content = dialect.content(json.parseSpan(body, span));
    if (content) take(footprintOf(content));
    return content;
  });
  const shell = Buffer.concat(envelope);
  take({ held: toParse(shell), passing: toDecode(shell) });
  const fields = readFields(dialect, shell);
  if (typeof fields === "string") return fields;
  if (!system.every((content) => content !== undefined)) return "not-a-message";

  const stored = systemItemsOf(request);
  const systemHash = stored.length > 0 ? shortHash(json.joinList(stored).toString()) : "";
  const systemText = [fields.instructions, ...system.map(({ text }) => text)].join("\n").trim();
  const systemTokens = system.reduce((sum, content) => sum + sizeOf(content, 0), await counts.ofText(systemText));
  const toolTokens = await counts.ofText(fields.tools);
  const hasSecrets = !secretsIn(shell, dialect.listKey).next().done;
  return { fields, systemTokens, toolTokens, systemHash, hasSecrets, footprint };
}

/** `shell` is the body with an empty list. Parsers disagree about a repeated key, so that is not read. */
function readFields(dialect: Dialect, shell: Buffer): Fields | Unread {
  const request = asObject(json.parseBytes(shell));
  let lists = 0;
  for (const { key } of json.members(shell)) if (key === dialect.listKey) lists++;
  if (lists !== 1) return "repeated-key";
  const fields = dialect.fields(request);
  if (!fields) return "provider-history";
  return fields.model.length <= LONGEST_MODEL ? fields : "long-model";
}
