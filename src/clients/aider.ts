import type { Client } from "./client.js";

export const aider: Client = {
  frames: [
    { origin: "scaffolding", opens: /^I switched to a new code base\. Please don't consider/, use: "dismissal" },
    { origin: "instruction", opens: /^Here are some READ ONLY files/ },
    // The only copy of the files that are being edited, so it ranks with instructions.
    {
      origin: "instruction",
      opens:
        /^(?:(?:I have|These files have been) \*added these files to the chat\*|I am not sharing (?:any files|the full contents)|Don't try and edit any existing code without asking)/,
    },
    {
      origin: "scaffolding",
      opens:
        /^(?:Here are summaries of some files present in my git|I am working with you on code in a git repository\.\s+Here are summaries)/,
    },
    // The editing rules, which only the newest request carries.
    {
      origin: "scaffolding",
      opens:
        /^(?:# (?:\*SEARCH\/REPLACE block\* Rules|File editing rules|V4A Diff Format Rules):|To suggest changes to a file you MUST return|NEVER RETURN CODE!)/,
      trails: true,
    },
    {
      origin: "tool",
      opens:
        /^(?:I committed the changes with git hash|I updated the files\.$|I made those changes to the files\.$|I didn't see any properly formatted edits|I added these files to the chat: |I did `git reset --hard HEAD~1`)/,
    },
    {
      origin: "tool",
      opens:
        /^(?:I ran this command:\n\n[\s\S]{1,1000}\n\nAnd got this output:|Output from [^\n]+\n|# Fix any errors below, if possible|# \d+ SEARCH\/REPLACE blocks? failed|UnifiedDiffNo\w+:)/,
    },
    { origin: "quotation", opens: /^Here is the content of https?:\S+:\n/, trails: true },
    { origin: "assistant", opens: /^I spoke to you previously about a number of things\./ },
  ],
};
