import type { Api } from "../../providers/apis.js";
import type { Provider } from "../../providers/provider.js";
import type { Frame } from "../clients/client.js";
import type { ModelTokens } from "../history/tokens.js";
import type { Config } from "./schema/index.js";

/** The file, the environment and the flags, resolved. Defaults and descriptions stand in the schema. */
export interface Settings {
  /** The config file that was read, if any. */
  file: string | undefined;
  /** What the file says that Pleat will not do, each naming its key. */
  warnings: string[];
  host: string;
  port: number;
  dataDir: string;
  databaseUrl: string | undefined;
  verbose: boolean;
  logLevel: "debug" | "info" | "warn" | "error" | "silent";
  /** The time zone of dated memory files. */
  timeZone: string | undefined;
  routes: Routes;
  /** The window of every model. It beats the windows in the file. */
  contextWindow: ModelTokens | undefined;
  /** The window to fold for, where the real one is larger. */
  contextBudget: ModelTokens | undefined;
  /** How long a provider keeps a prompt in its cache, if `contextPruning.ttl` is written out. */
  cacheTtlMs: number | undefined;
  /** A cap that only ever lowers a window. */
  contextTokens: ModelTokens | undefined;
  compaction: CompactionSettings;
  /** For recall by meaning. A string is a bare name, as for the summary's model. */
  embeddingModel: ModelRef | string | undefined;
  pruning: PruningSettings | undefined;
  plugins: PluginSettings;
  features: Features;
  /** Those that `pleat.frames` names. */
  frames: readonly Frame[];
  access: AccessSettings;
  limits: Limits;
  storage: { transcripts: boolean; retentionMs: number | undefined };
  /** The file as written, for plugins. */
  raw: Record<string, unknown>;
}

export interface Routes {
  /** For each family of routes, the upstream that takes every model which names no configured provider or alias. */
  homes: Readonly<Record<Api["id"], Upstream>>;
  /** The families whose home nobody chose, so that it is their usual provider. */
  assumed: readonly Api["id"][];
  /** The home of OpenAI's routes. */
  default: Upstream;
  /** The blocks of `models.providers`, by lower-case id. */
  configured: ReadonlyMap<string, Upstream>;
  /** By lower-case alias. */
  aliases: ReadonlyMap<string, ModelRef>;
  /** `agents.defaults.model`, or its `primary`. */
  primary: ModelRef | undefined;
  fallbacks: readonly ModelRef[];
  /** Lower-case aliases, and `provider/` for blocks, whose host Pleat does not know. Requests for them are refused. */
  hostless?: ReadonlySet<string>;
}

export interface Upstream {
  /** The provider's name in the config, or `default` for a bare `--upstream`. */
  id: string;
  /** OpenAI-compatible, with no trailing slash. */
  baseUrl: string;
  /** Known from the id, the `api` or the host. Otherwise it is found by asking the server. */
  provider: Provider | undefined;
  apiKey: string | undefined;
  /** Lower-case names. */
  headers: Readonly<Record<string, string>>;
  /** The longest silence to wait through. Unset, Pleat waits as long as the client does. */
  timeoutMs: number | undefined;
  /** For models that `models` does not list. */
  modelDefaults: ModelSettings;
  /** By model id, with the defaults already applied. */
  models: ReadonlyMap<string, ModelSettings>;
}

/** Dollars per million tokens. Without a `cacheWrite`, writing to the cache costs as much as input. */
export type Price = Record<"input" | "cacheRead" | "output", number> & { cacheWrite?: number | undefined };

export interface ModelSettings {
  window?: ModelTokens;
  maxTokens?: ModelTokens;
  cost?: Price;
  /** Present where `params.responsesServerCompaction` is true. */
  serverCompaction?: { threshold: number | undefined };
}

export interface ModelRef {
  upstream: Upstream;
  model: string;
}

export interface CompactionSettings {
  enabled: boolean;
  /** Already `safeguard` where `provider` is set. */
  mode: "default" | "safeguard";
  provider: string | undefined;
  /** A string is a bare name, whose meaning depends on the request's upstream. */
  model: ModelRef | string | undefined;
  /** Already lifted to `reserveTokensFloor`. */
  reserveTokens: ModelTokens;
  keepRecentTokens: ModelTokens;
  /** `keepRecentTokens` was written out, so `/compact` keeps a tail. */
  keepsTailOnCommand: boolean;
  /** The most of the window that the tail may take, if written. */
  maxHistoryShare: number | undefined;
  recentTurnsPreserve: number;
  customInstructions: string | undefined;
  identifierPolicy: "strict" | "off" | "custom";
  identifierInstructions: string | undefined;
  /** Regenerations of a summary that fails the audit: 0 in `default` mode or with the guard off, at most 3. */
  regenerations: number;
  thinkingLevel:
    | "off"
    | "minimal"
    | "low"
    | "medium"
    | "high"
    | "xhigh"
    | "adaptive"
    | "max"
    | "ultra"
    | "inherit"
    | undefined;
  timeoutMs: number;
  truncateAfterCompaction: boolean;
  maxActiveTranscriptBytes: number | undefined;
  notifyUser: boolean;
  /** Absent when switched off. */
  memoryFlush:
    | { model: ModelRef | string | undefined; prompt: string | undefined; systemPrompt: string | undefined }
    | undefined;
}

export type PruningSettings = Omit<Config["agents"]["defaults"]["contextPruning"], "mode" | "ttl"> & { ttlMs: number };
export type Limits = Config["pleat"]["limits"];

export interface PluginSettings {
  /** Absolute. Empty when `plugins.enabled` is false. */
  paths: readonly string[];
  allow: readonly string[];
  deny: readonly string[];
  entries: Readonly<Record<string, { enabled: boolean; config: Record<string, unknown> }>>;
  contextEngine: string;
}

export interface Features {
  ledger: { identifiers: boolean; files: boolean; rules: boolean; facts: boolean };
  recall: boolean;
  compactAhead: boolean;
  cachedSummaries: boolean;
  runawayGuard: boolean;
  commands: boolean;
  chatServerCompaction: boolean;
  observeOnly: boolean;
}

export interface AccessSettings {
  adminToken: string | undefined;
  /** Lower-case. */
  tenantHeader: string | undefined;
  /** Refuse callers that have no Pleat key. */
  requireKey: boolean;
  corsOrigins: readonly string[];
  /** Host names accepted on a loopback listener, beside the loopback ones. */
  allowedHosts: readonly string[];
}
