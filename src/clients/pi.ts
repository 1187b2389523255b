import { fileURLToPath } from "node:url";
import type { Client } from "./client.js";
import { type Changes, type Start, withLastOptions } from "./launch.js";

const EXTENSION = fileURLToPath(new URL("./inside/pi-extension.js", import.meta.url));
/** These start no session, and take no extension. */
const COMMANDS = /^(?:install|remove|uninstall|update|list|config|auth|mcp)$/;

const changes = ({ args }: Start): Changes =>
  COMMANDS.test(args[0] ?? "") ? {} : { args: withLastOptions(args, "--extension", EXTENSION) };

export const pi: Client = {
  frames: [
    { origin: "tool", opens: /^(?:Attached image\(s\) from tool result:|Ran `[^\n]*`\n(?:```|\(no output\)))/ },
    { origin: "quotation", opens: /^<file name="/, closes: /<\/file>/ },
    {
      origin: "assistant",
      opens: /^(?:The conversation history before this point was compacted|The following is a summary of a branch)/,
    },
  ],
  launch: { programs: ["pi", "pi-coding-agent"], changes },
};
