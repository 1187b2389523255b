import { z } from "zod";
import { address, durationOrOff, headerName, name, notes, positive, section, size, toggle } from "./values.js";

const ledger = z
  .object({
    identifiers: toggle(true, 'Ids, hashes, URLs and the like. `identifierPolicy: "off"` also turns them off.'),
    files: toggle(true, "An agent's plan, loaded skills, files read or changed, and failed calls."),
    rules: toggle(true, "The user's own task and rules."),
    facts: toggle(true, "What the user said about themselves in passing."),
  })
  .meta(notes({ unknownKeys: "stop" }));

const origin = z
  .string()
  .regex(/^(\*|[A-Za-z][\w+.-]*:\/\/[^/\s]+\/?)$/)
  .transform((text) => text.toLowerCase().replace(/\/$/, ""))
  .meta(notes({ expected: 'an origin such as "https://app.example.com"' }));

const hostName = z
  .string()
  .regex(/^([\w.-]+|\[?[\dA-Fa-f.]*(:[\dA-Fa-f.]*){2,}(%\w+)?\]?)$/)
  .toLowerCase()
  .meta(notes({ expected: "a host name or IP address, with no scheme or port" }));

const frames = (description: string) =>
  z
    .array(
      name.max(200).meta(notes({ expected: 'a tag such as "<house_rules>", or the words that a frame opens with' })),
    )
    .default([])
    .describe(description);

export const pleat = section(
  {
    upstream: address.optional().describe("The base URL that takes every model which names no configured provider."),
    upstreams: section(
      {
        openai: address.optional().describe("The same for OpenAI's routes alone."),
        anthropic: address.optional().describe("The same for Anthropic's routes alone, with or without `/v1`."),
        ollama: address.optional().describe("The same for Ollama's routes alone, such as `http://gpu-box:11434`."),
      },
      "stop",
    ),
    contextWindow: positive.optional().describe("The window of every model, in tokens. Unset, Pleat finds each one."),
    contextBudget: z
      .int()
      .min(1024)
      .optional()
      .describe("Fold as if the window were this many tokens, to [spend less](cost.md#a-working-budget)."),
    host: hostName.default("127.0.0.1").describe("The address to listen on."),
    port: z.int().min(0).max(65_535).default(8787).describe("The port to listen on. 0 takes a free one."),
    dataDir: name.default("~/.pleat").describe("The folder for the SQLite database and the memory files."),
    databaseUrl: z
      .string()
      .trim()
      .regex(/^postgres(ql)?:\/\//)
      .meta(notes({ expected: "a postgres:// URL" }))
      .optional()
      .describe("A PostgreSQL database to use in place of SQLite."),
    logLevel: z.enum(["debug", "info", "warn", "error", "silent"]).default("info").describe("The least level logged."),
    commands: toggle(true, "Answer `/compact`, `/status`, `/context`, `/new` and `/reset` in the chat."),
    recall: toggle(true, "[Quote](recall.md) the folded passages that bear on the user's message."),
    embeddingModel: name
      .optional()
      .describe(
        "The embedding model for [recall by meaning](deployment.md#recall-by-meaning), named as `compaction.model` is.",
      ),
    compactAhead: toggle(true, "Summarise in the background before the window fills, so that no turn waits."),
    cachedSummaries: toggle(
      true,
      "Ask for a summary at the end of the prompt that the [provider has cached](cost.md#summaries-from-the-cache).",
    ),
    runawayGuard: toggle(true, "Limit summary calls for a client that rewrites its history on every turn."),
    ledger: z
      .union([z.boolean(), ledger])
      .transform((on) => (typeof on === "object" ? on : { identifiers: on, files: on, rules: on, facts: on }))
      .prefault(true)
      .describe("What code keeps word for word beside the summary. `false` turns all of it off."),
    frames: section(
      {
        pin: frames("Your app's frames that are instructions. The newest of each stays in view, whole."),
        scaffolding: frames("Your app's frames that may change or go between requests. No checkpoint quotes them."),
      },
      "stop",
    ),
    serverCompaction: section(
      {
        chat: toggle(false, "Add the server-side compaction hint on Chat Completions too, for gateways that take it."),
      },
      "stop",
    ),
    observeOnly: toggle(false, "Change no request, and report what Pleat would have done."),
    transcripts: toggle(
      true,
      "Store every message, and what each turn sent. Off, only checkpoints and figures are stored.",
    ),
    retention: durationOrOff.prefault("off").describe("Erase a conversation once it has been idle this long."),
    tenantHeader: headerName
      .toLowerCase()
      .meta(notes({ expected: "a header name" }))
      .optional()
      .describe("The request header in which a trusted gateway names the tenant."),
    requireKey: toggle(false, "Refuse callers that have no Pleat key."),
    cors: section(
      { origins: z.array(origin).prefault([]).describe("The origins whose web pages may call Pleat.") },
      "stop",
    ),
    allowedHosts: z
      .array(hostName)
      .default([])
      .describe("Names accepted in `Host` on a loopback listener, beside the loopback ones."),
    limits: section(
      {
        bodyBytes: size(1).prefault("64mb").describe("The largest request body, after decompression."),
        inFlightBytes: size(1).prefault("512mb").describe("The most request bytes held at once."),
        summaries: positive.default(8).describe("The most summaries made at once."),
        summariesPerTenant: positive.default(4).describe("The most summaries made at once for one tenant."),
        requestsPerMinute: z
          .union([positive, z.literal("off").transform(() => undefined)])
          .prefault("off")
          .describe("The most requests a minute from one key."),
      },
      "stop",
    ),
  },
  "stop",
);
