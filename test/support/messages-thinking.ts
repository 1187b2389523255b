// Claude's signatures. One binds its block to all that came before but thinking, and to the thinking block before it.
import { entryOf, hashOf, isThinking, promptOf } from "./messages-prompt.js";

const START = { prefix: "", previous: "none" };

const sealOf = (block): string => block.signature ?? block.data ?? "";

const after = (state, { block, hash }) =>
  isThinking(block) ? { ...state, previous: hashOf(sealOf(block)) } : { ...state, prefix: hashOf(state.prefix, hash) };

const ownHash = (block) => hashOf(block.type, block.thinking ?? "");

/** The blocks of a reply to this body, with a signature on each thinking block that has none. */
export function signed(blocks, body) {
  let state = promptOf(body).reduce(after, START);
  return blocks.map((given) => {
    // The checked prefix begins again at a compaction block.
    if (given.type === "compaction") state = promptOf({ ...body, messages: [] }).reduce(after, START);
    const seal = [ownHash(given), state.prefix, state.previous].join("/");
    const block = isThinking(given) ? { [given.type === "thinking" ? "signature" : "data"]: seal, ...given } : given;
    state = after(state, entryOf("assistant", block));
    return block;
  });
}

/** The oldest blocks, the newest or all may be left out. A gap, or a block put back, shows in the one after it. */
export function thinkingFault(body, headers): string | undefined {
  const drops =
    body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block" &&
    headers["anthropic-beta"]?.includes("thinking-binding-controls");
  let state = START;
  for (const entry of promptOf(body)) {
    if (isThinking(entry.block)) {
      const [own, prefix, previous] = sealOf(entry.block).split("/");
      const invalid = `${entry.place}: Invalid \`signature\` in \`thinking\` block`;
      if (own !== ownHash(entry.block)) return invalid;
      const follows = state.previous === START.previous || state.previous === previous;
      if (!drops && (prefix !== state.prefix || !follows))
        return `${invalid}. The block is bound to a different conversation. Remove the block, or set \`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block".`;
    }
    state = after(state, entry);
  }
  return undefined;
}
