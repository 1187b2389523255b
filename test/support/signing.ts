// An upstream script that signs its thinking as Claude does: over all that came before it.
import { createHash } from "node:crypto";
import { textOf } from "./chat-protocol.js";
import { sendJson } from "./upstream.js";

const REFUSAL = "messages.1: Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

/** Earlier blocks count too, so a gap or a block put back shows. */
export function signatureAfter(messages): string {
  const read = messages.map((own) => [own.role, textOf(own), own.tool_calls, own.thinking_blocks]);
  return createHash("sha256").update(JSON.stringify(read)).digest("base64");
}

export function refuseStale(request, response) {
  const messages = request.body?.messages ?? [];
  request.stale = messages.some(({ thinking_blocks: blocks = [] }, at) =>
    blocks.some(({ signature }) => signature !== signatureAfter(messages.slice(0, at))),
  );
  return request.stale && sendJson(response, 400, { error: { type: "invalid_request_error", message: REFUSAL } });
}

export const thinkingFor = ({ body, ordinal }) => ({
  thinking_blocks: [{ type: "thinking", thinking: `Thought ${ordinal}.`, signature: signatureAfter(body.messages) }],
});
