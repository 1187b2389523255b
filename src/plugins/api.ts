// OpenClaw's plugin interfaces, as far as they bear on compaction. All of this is public.
import type { AgentMessage } from "../openclaw/messages.js";

type Eventually<T> = T | Promise<T>;

export interface SummarizeParams {
  /** All that is to be folded since the previous summary, unchunked. */
  messages: AgentMessage[];
  signal: AbortSignal;
  /** The headings, the identifier rule and the user's focus. */
  customInstructions: string;
  summarizationInstructions: { identifierPolicy: "strict" | "off" | "custom"; identifierInstructions?: string };
  previousSummary?: string;
}

export interface CompactionProvider {
  /** What `agents.defaults.compaction.provider` calls it. The `label` is not used. */
  id: string;
  label?: string;
  /** Where it throws, hangs or gives no text, the built-in summariser takes over. */
  summarize(params: SummarizeParams): Eventually<string>;
}

export interface Session {
  /** Unique across tenants. */
  sessionId: string;
  /** The tenant and the conversation's id, for people to read. */
  sessionKey: string;
}

export interface AssembleParams extends Session {
  messages: AgentMessage[];
  /** The room for messages, beside the system prompt, the tools and the reply. */
  tokenBudget: number;
  model: string;
  /** The latest user message. */
  prompt: string;
}

export interface AssembleResult {
  messages: AgentMessage[];
  /** Pleat counts for itself. */
  estimatedTokens?: number;
  /** Put in front of the system prompt, for this request only. */
  systemPromptAddition?: string;
}

export interface CompactParams extends Session {
  tokenBudget: number;
  currentTokenCount: number;
  force: boolean;
  /** `budget` after an overflow, `threshold` where the user asked. */
  compactionTarget: "budget" | "threshold";
  customInstructions?: string;
  abortSignal: AbortSignal;
}

export interface CompactResult {
  ok: boolean;
  compacted: boolean;
  /** Why nothing was compacted, which the user is told. The `result` is not used. */
  reason?: string;
  result?: { tokensBefore: number; tokensAfter?: number; summary?: string };
}

export interface ContextEngine {
  /** With `ownsCompaction`, the built-in compaction runs only where the engine delegates to it. Default: false. */
  info: { id: string; name?: string; version?: string; ownsCompaction?: boolean };
  assemble(params: AssembleParams): Eventually<AssembleResult>;
  compact(params: CompactParams): Eventually<CompactResult>;
  /** Called before this process first tells it of a session. */
  bootstrap?(params: Session): unknown;
  /** Told of each message once: singly, or by `ingestBatch` where there is one. */
  ingest?(params: Session & { message: AgentMessage }): unknown;
  ingestBatch?(params: Session & { messages: AgentMessage[] }): unknown;
  /** Takes the place of `ingest` and `ingestBatch`, as in OpenClaw. */
  afterTurn?(
    params: Session & { messages: AgentMessage[]; prePromptMessageCount: number; tokenBudget: number },
  ): unknown;
  dispose?(): unknown;
}

export type ContextEngineFactory = (context: {
  config: Record<string, unknown>;
  agentDir: string;
  workspaceDir: string;
}) => Eventually<ContextEngine>;

export type HookName = "before_compaction" | "after_compaction";
export type Hook = (
  event: { messageCount: number; compactingCount?: number; compactedCount?: number; tokenCount?: number },
  session: Session,
) => unknown;

export interface PluginApi {
  id: string;
  /** The whole config file, and this plugin's `plugins.entries.<id>.config`. */
  config: Record<string, unknown>;
  pluginConfig: Record<string, unknown>;
  logger: Record<"debug" | "info" | "warn" | "error", (message: string) => void>;
  registerCompactionProvider(provider: CompactionProvider): void;
  registerContextEngine(id: string, factory: ContextEngineFactory): void;
  on(hook: HookName, handler: Hook): void;
}

export interface PluginEntry {
  /** Counts where there is no manifest. Default: its file's or folder's name. The next two are not used. */
  id?: string;
  name?: string;
  description?: string;
  register(api: PluginApi): unknown;
}
