import { type Client, tags } from "./client.js";

const SAID = String.raw`<(?:feedback|answer|user_message)>([\s\S]*?)(?:</(?:feedback|answer|user_message)>|$)`;
/** A file may hold those tags too, so they count only in the result of a question, or right after such a lead-in. */
const ASKING = ["attempt_completion", "ask_followup_question", "plan_mode_respond", "plan_mode_response"];
const LEAD_IN = "(?:The user (?:denied|approved|provided)|You seem to be having trouble)[^<]{0,300}";

/** Cline, and Roo, which grew out of it. */
export const cline: Client = {
  frames: [
    { origin: "tool", opens: new RegExp(String.raw`^\[(?:${ASKING.join("|")})\b`), words: new RegExp(SAID) },
    {
      origin: "tool",
      opens: new RegExp(String.raw`^(?:\[\w[^\n]{0,1000}?\] Result:|${LEAD_IN}<feedback>)`, "i"),
      words: new RegExp(String.raw`^(?:\[[^\n]{1,1000}?\] Result:\s*)?${LEAD_IN}${SAID}`),
    },
    { origin: "tool", opens: /^\[ERROR\] You did not use a tool in your previous response/ },
    {
      origin: "scaffolding",
      opens: /^\[TASK RESUMPTION\]/,
      closes: /(?=<user_message>|<environment_details>|$)/,
      use: "once",
    },
    {
      origin: "scaffolding",
      opens: /^# (?:task_progress|TODO LIST UPDATE REQUIRED)\b/,
      closes: /(?=<environment_details>|$)/,
      trails: true,
    },
    { origin: "scaffolding", opens: "environment_details" },
    { origin: "instruction", opens: "mode_notice", kind: "mode" },
    ...tags("person", "user_message user_input"),
    ...tags(
      "quotation",
      "folder_content url_content workspace_diagnostics git_working_state git_commit terminal_output",
    ),
  ],
  asks: { tools: ASKING, words: new RegExp(SAID) },
};
