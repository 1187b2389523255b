// The MCP server, whatever carries it. It is imported when first needed, since the SDK is slow to load.
import { createRequire } from "node:module";
import { type CallToolResult, createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { LOOKUP_TOOLS, SERVER_INSTRUCTIONS } from "../context/lookup.js";
import { InputError } from "../errors.js";
import type { Lookups, Reader } from "./lookups.js";

const LONGEST_QUERY = 1000;
const LARGEST_REQUEST = 16_384;
const { version }: { version: string } = createRequire(import.meta.url)("#package");

const conversation = z
  .string()
  .max(300)
  .refine((name) => !name.includes("\0"), "It holds a null character.")
  .describe("The value given beside the record, or in a shortened message");
const number = z.number().int().min(1).max(1e9);
const annotations = { readOnlyHint: true, openWorldHint: false };

const SEARCH = {
  description:
    "Search this conversation's folded messages, tool results included. Gives passages with message numbers.",
  inputSchema: z.object({
    conversation,
    query: z.string().trim().min(1).max(LONGEST_QUERY).describe("Words that the passage is likely to hold"),
  }),
  annotations,
};

const READ = {
  description: "Read this conversation's folded or shortened messages whole, by number, a page at a time.",
  inputSchema: z.object({
    conversation,
    from: number.describe("The first message's number"),
    to: number.optional().describe("The last one's, to read several"),
    offset: z.number().int().min(0).max(1e9).optional().describe("Characters of the first to skip"),
  }),
  annotations,
};

export interface Serving {
  lookups: Lookups;
  reader: Reader;
  /** What the model is told of a failure that is not its own. */
  explain(error: unknown): string;
}

export function serverFor({ lookups, reader, explain }: Serving): McpServer {
  const answer = async (look: () => Promise<string>): Promise<CallToolResult> => {
    try {
      return { content: [{ type: "text", text: (await look()).toWellFormed() }] };
    } catch (error) {
      const text = error instanceof InputError ? error.message : explain(error);
      return { content: [{ type: "text", text }], isError: true };
    }
  };
  const options = { instructions: SERVER_INSTRUCTIONS, capabilities: { tools: { listChanged: false } } };
  const server = new McpServer({ name: "pleat", version }, options);
  server.registerTool(LOOKUP_TOOLS.search, SEARCH, (given) => answer(() => lookups.search(reader, given)));
  server.registerTool(LOOKUP_TOOLS.read, READ, ({ offset = 0, ...given }) =>
    answer(() => lookups.read(reader, { ...given, offset })),
  );
  return server;
}

/** Answers one request of streamable HTTP. Nothing outlives it, so any replica can take the next. */
export function answerHttp(serving: Serving, request: Request): Promise<Response> {
  const options = { maxRequestBodySize: LARGEST_REQUEST, maxSubscriptions: 0 };
  return createMcpHandler(() => serverFor(serving), options).fetch(request);
}
