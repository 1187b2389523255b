import type { Client } from "./client.js";

/** It is built on pi, whose frames it shares. */
export const openClaw: Client = {
  frames: [
    { origin: "tool", opens: /^System(?: \(untrusted\))?: \[/, closes: /\n(?!System\b)|$/ },
    // What it knows of the sender and the chat, under a label and in a code block.
    {
      origin: "scaffolding",
      opens: /^[^\n]{1,80}(?:\(untrusted[^\n)]{0,40}\):| ⟦openclaw:ctx⟧)\n```/,
      closes: /\n```(?=\n|$)/,
      use: "several",
    },
    { origin: "scaffolding", opens: /^(?:Untrusted context \(metadata|Context: ⟦openclaw:ctx⟧)/, trails: true },
    {
      origin: "scaffolding",
      opens: /^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>/,
      closes: /<<<END_OPENCLAW_INTERNAL_CONTEXT>>>/,
      trails: true,
    },
    {
      origin: "scaffolding",
      opens:
        /^(?:Read HEARTBEAT\.md if it exists|Follow the heartbeat monitor scratch|\[OpenClaw [a-z ]{1,20}\]|Continue the OpenClaw runtime event|Pre-compaction memory flush|A new session was started via \/new|A scheduled (?:reminder has been|cron event was) triggered)/,
      use: "break",
    },
    { origin: "scaffolding", opens: /^Runtime: agent=\S+ \| /, closes: /\n|$/, trails: true },
    { origin: "instruction", opens: /^\[cron:[^\]\n]{1,200}\]/, use: "break" },
    { origin: "instruction", opens: /^\[Post-compaction context refresh\]/ },
    { origin: "scaffolding", opens: /^Note: The previous agent run was aborted/, closes: /\n|$/, use: "once" },
    {
      origin: "quotation",
      opens: /^\[(?:Chat messages since your last reply|Recent chat messages) - for context\]/,
      closes: /\[Current message - respond to this\]/,
    },
    {
      origin: "tool",
      opens:
        /^(?:OpenClaw runtime context \(internal\):|\[Inter-session message\]|An async command you ran earlier |Image\(s\) from tool result #)/,
    },
  ],
};
