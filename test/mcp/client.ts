import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { exchanges, filler, toolRound, user } from "../support/histories.js";
import { tempFolder } from "../support/pleat.js";

const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

export const tool = (name: string) => ({ type: "function", function: { name, parameters: { type: "object" } } });
export const offered = (prefix = "mcp__pleat__") => [tool(`${prefix}search_folded`), tool(`${prefix}read_folded`)];

/** A tool's result of several pages, with indentation and wide characters. */
export const LOG = Array.from({ length: 160 }, (_, n) =>
  n === 120 ? "The quokka sleeps under the veranda." : `${" ".repeat(n % 3)}Step: ${filler(20, n)} größe 🦘`,
).join("\n");

/** A history that a window of 16,000 tokens folds, in which message #3 is `result`. */
export const withResult = (result = LOG) => [
  user("Read the log."),
  ...toolRound("c1", "read", { path: "zoo.log" }, result),
  ...exchanges(70),
  user("And now?"),
];

/** The value of `conversation` that a view gives first. */
export const nameIn = (view: string) => /"conversation": "([\w-]{22})"/.exec(view)?.[1];
export const piecesIn = (page: string) =>
  [...page.matchAll(/<stored-message ([^>]*)>\n([\s\S]*?)\n<\/stored-message>/g)].map(([, tag, text]) => ({
    ...Object.fromEntries([...tag.matchAll(/(\w+)="(.*?)"/g)].map(([, name, value]) => [name, value])),
    text,
  }));

async function connected(transport, options) {
  const client = new Client({ name: "test", version: "1" }, options);
  const problems = [];
  client.onerror = (error) => problems.push(error);
  onTestFinished(() => client.close());
  await client.connect(transport);
  const call = async (name: string, given) => {
    const { content, isError } = await client.callTool({ name, arguments: given });
    return { text: content[0].text, failed: isError === true };
  };
  const read = (given) => call("read_folded", given);
  /** Reads on as each page says, as a model would. */
  async function pages(given) {
    const { text } = await read(given);
    const next = /For the next page: (\{.*\})$/.exec(text)?.[1];
    return [text, ...(next ? await pages(JSON.parse(next)) : [])];
  }
  const whole = async (given) =>
    piecesIn((await pages(given)).join("\n"))
      .map(({ text }) => text)
      .join("");
  const search = (conversation, query) => call("search_folded", { conversation, query });
  return { client, problems, search, read, pages, whole };
}

/** The official client, with the key that `clientOf` sends. */
export function overHttp({ origin }, headers = {}, options = {}) {
  const requestInit = { headers: { authorization: "Bearer sk-test", ...headers } };
  return connected(new StreamableHTTPClientTransport(new URL(`${origin}/pleat/mcp`), { requestInit }), options);
}

export function overStdio(args: string[], options = {}) {
  const cwd = tempFolder();
  const program = { command: process.execPath, args: [CLI, "mcp", ...args], cwd, env: { HOME: cwd } };
  return connected(new StdioClientTransport(program), options);
}
