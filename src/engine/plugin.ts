import type { Caches } from "../caches.js";
import { ConfigError } from "../config/error.js";
import type { Settings } from "../config/settings.js";
import { causeOf } from "../errors.js";
import { shortHash } from "../history/identity.js";
import { type Content, countedText, lastUserIndex, sizeOf } from "../history/message.js";
import type { CompactParams, CompactResult, ContextEngine, ContextEngineFactory, Session } from "../plugins/api.js";
import { Assembly } from "../plugins/assembly.js";
import { bounded, sessionOf } from "../plugins/calls.js";
import { Feed } from "../plugins/feed.js";
import { runtime } from "../plugins/sdk.js";
import { textContent, type View } from "../request/request.js";
import type { Prepared, RetryState, Turn } from "../turn/turn.js";
import { budgetOf } from "./budget.js";
import { builtInEngine } from "./built-in.js";
import type { Engine, ManualRequest, ManualResult } from "./engine.js";

/** Why an engine is asked to compact: the upstream's refusal, or the user's wish. */
type Occasion = { retry: RetryState | undefined } | ManualRequest;

const roomOf = ({ budget }: Pick<Prepared, "budget">) => Math.floor(budget.room * budget.ratio);
const tokensOf = ({ size, budget }: Prepared) => Math.round(size * budget.ratio);

/** A plugin's context engine. It edits the built-in view, which has a checkpoint only where the engine allows one. */
export class PluginEngine implements Engine {
  readonly #feed: Feed;
  readonly #compacted = new WeakSet<Turn>();

  private constructor(
    private readonly engine: ContextEngine,
    caches: Caches,
  ) {
    this.#feed = new Feed(engine, caches);
  }

  static async create(
    factory: ContextEngineFactory,
    { raw, dataDir, plugins }: Settings,
    caches: Caches,
  ): Promise<Engine> {
    try {
      const engine = await factory({ config: raw, agentDir: dataDir, workspaceDir: dataDir });
      if (typeof engine?.assemble === "function" && typeof engine.compact === "function")
        return new PluginEngine(engine, caches);
      throw new Error("it lacks assemble() or compact()");
    } catch (error) {
      throw new ConfigError(
        `The context engine "${plugins.contextEngine}" failed to start: ${error instanceof Error ? error.message : String(error)}`,
      );
    }
  }

  async prepare(turn: Turn, retry: RetryState | undefined): Promise<Prepared> {
    const builtIn = !this.engine.info?.ownsCompaction && !retry;
    const base = await (builtIn ? builtInEngine.prepare(turn, undefined) : builtInEngine.inspect(turn, retry));
    const assembled = await this.#assemble(turn, (await base.exact?.()) ?? base);
    // A server that truncates never refuses, so not fitting is its refusal.
    const refused = retry ? base.size > base.budget.trigger : base.limits.silent && assembled.size > base.budget.limit;
    if (!refused) return assembled;
    await this.#compact(turn, assembled, { retry });
    return this.inspect(turn, retry);
  }

  async inspect(turn: Turn, retry?: RetryState): Promise<Prepared> {
    return this.#assemble(turn, await builtInEngine.inspect(turn, retry));
  }

  async compact(turn: Turn, request: ManualRequest): Promise<ManualResult> {
    const standing = await this.inspect(turn);
    const [before, { window }] = [tokensOf(standing), standing.budget];
    const { ok, compacted, reason } = await this.#compact(turn, standing, request);
    if (!ok || !compacted)
      return {
        outcome: ok ? "skipped" : "failed",
        reason: reason ?? "the context engine gave no reason",
        before,
        window,
      };
    const now = await this.inspect(turn);
    return {
      outcome: "compacted",
      before,
      after: tokensOf(now),
      window,
      generation: now.generation,
      digest: now.checkpoint?.kind === "digest",
    };
  }

  async afterTurn(turn: Turn, reply: readonly Content[]): Promise<void> {
    const budget = roomOf(await budgetOf(turn));
    await this.#call(turn, "afterTurn", (session) =>
      this.#feed.tell(session, turn.conversation, turn.request, reply, budget),
    );
  }

  async close(): Promise<void> {
    await bounded(5000, () => this.engine.dispose?.()).catch(() => {});
  }

  async #assemble(turn: Turn, base: Prepared): Promise<Prepared> {
    const { request, conversation, services } = turn;
    const view = await this.#call(turn, "assemble", async (session) => {
      await this.#feed.tell(session, conversation, request);
      const assembly = new Assembly(request, base.view);
      const prompt = request.history[lastUserIndex(request.history)]?.text ?? "";
      const given = {
        ...session,
        messages: assembly.messages,
        tokenBudget: roomOf(base),
        model: request.fields.model,
        prompt,
      };
      const { messages, systemPromptAddition } = await this.engine.assemble(given);
      return assembly.viewOf(messages, systemPromptAddition || undefined);
    });
    const compacted = this.#compacted.has(turn);
    const generation = Math.max(base.generation, conversation.generation + Number(compacted));
    const changed = view !== undefined && view.tail !== base.view.tail;
    const own = { generation, foreign: { compacted, changed, failed: !view } };
    if (!view) return { ...base, ...own };

    const added = [view.systemAddition, changed ? view.checkpoint : undefined].flatMap((text) =>
      text ? [textContent("user", text)] : [],
    );
    const shown: View["tail"] = [...added, ...(changed ? view.tail : [])];
    const counts = await services.count(shown.map((message) => ("hash" in message ? "" : countedText(message))));
    const size = shown.reduce(
      (sum, message, at) => sum + ("hash" in message ? message.tokens : sizeOf(message, counts[at] ?? 0)),
      changed ? base.budget.fixed : base.size,
    );
    return { ...base, ...own, view, size };
  }

  async #compact(turn: Turn, standing: Prepared, occasion: Occasion): Promise<CompactResult> {
    turn.waiting();
    const focus = "focus" in occasion ? occasion.focus : undefined;
    const params = {
      tokenBudget: roomOf(standing),
      currentTokenCount: tokensOf(standing),
      force: true,
      compactionTarget: "retry" in occasion ? "budget" : "threshold",
      ...(focus && { customInstructions: focus }),
    } as const;
    const result = await this.#call(
      turn,
      "compact",
      (session, abortSignal) => this.engine.compact({ ...session, ...params, abortSignal }),
      occasion,
    );
    if (result?.ok && result.compacted) this.#compacted.add(turn);
    return result ?? { ok: false, compacted: false, reason: "the context engine failed" };
  }

  /** `undefined` where the engine threw or hung. */
  async #call<T>(
    turn: Turn,
    method: string,
    call: (session: Session, signal: AbortSignal) => T | Promise<T>,
    occasion?: Occasion,
  ): Promise<T | undefined> {
    const own = sessionOf(turn.conversation);
    // A side call under the same id must not reach the conversation's state.
    const session = turn.isSideCall
      ? { ...own, sessionId: shortHash(own.sessionId + turn.request.history[0]?.hash) }
      : own;
    const delegate = (params: Partial<CompactParams>) =>
      builtInCompaction(turn, occasion ?? { keep: "turn", focus: undefined }, params);
    try {
      // A second more than the built-in compaction takes before its digest stands in.
      return await bounded(turn.services.settings.compaction.timeoutMs + 1000, (signal) =>
        runtime.run(delegate, () => call(session, signal)),
      );
    } catch (error) {
      turn.call.log.error({ method, cause: causeOf(error) }, "context engine failed");
      return undefined;
    }
  }
}

async function builtInCompaction(
  turn: Turn,
  occasion: Occasion,
  { customInstructions }: Partial<CompactParams>,
): Promise<CompactResult> {
  const retry = "retry" in occasion ? occasion.retry : undefined;
  const before = await builtInEngine.inspect(turn, retry);
  if ("retry" in occasion) await builtInEngine.prepare(turn, retry);
  else await builtInEngine.compact(turn, { ...occasion, focus: customInstructions ?? occasion.focus });
  const after = await builtInEngine.inspect(turn, retry);
  if (after.checkpoint?.id === before.checkpoint?.id)
    return { ok: true, compacted: false, reason: "nothing to compact" };
  return {
    ok: true,
    compacted: true,
    result: { tokensBefore: tokensOf(before), tokensAfter: tokensOf(after), summary: after.checkpoint?.text },
  };
}
