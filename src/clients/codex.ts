import { type Client, tags } from "./client.js";

export const codex: Client = {
  // A subagent shares the session, and has a thread of its own.
  idHeaders: ["thread-id", "session-id", "thread_id", "session_id"],
  frames: [
    { origin: "instruction", opens: /^# AGENTS\.md instructions\b/, closes: /<\/INSTRUCTIONS>/, kind: "AGENTS.md" },
    { origin: "instruction", opens: "user_instructions", kind: "AGENTS.md" },
    { origin: "instruction", opens: "skill", use: "several" },
    ...tags("instruction", "model_switch collaboration_mode personality_spec persistent_mode multi_agent_mode"),
    ...tags("instruction", "multi_agent_role git_attribution"),
    ...tags("scaffolding", "environment_context token_budget context_window rollout_budget recommended_plugins"),
    { origin: "scaffolding", opens: "turn_aborted", use: "break" },
    { origin: "scaffolding", opens: /^(?:<(?:image|audio)(?: name=[^>]{1,400})?>|<\/(?:image|audio)>)$/, use: "once" },
    {
      origin: "quotation",
      opens: /^# (?:Context from my IDE setup|Files mentioned )/,
      closes: /## My request for Codex:/,
    },
    ...tags("tool", "user_shell_command subagent_notification user_action"),
    { origin: "assistant", opens: /^Another language model started to solve this problem/ },
  ],
};
