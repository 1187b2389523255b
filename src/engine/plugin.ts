import type { Caches } from "../caches.js";
import { ConfigError } from "../config/error.js";
import type { CompactionSettings, Settings } from "../config/settings.js";
import type { ReplyMessage } from "../dialects/index.js";
import { causeOf, messageIn } from "../errors.js";
import { shortHash } from "../history/identity.js";
import { countedText, sizeOf, textContent, tokensBetween } from "../history/message.js";
import { lastPersonIndex } from "../history/origins.js";
import type { Count } from "../history/tokens.js";
import type { CompactParams, CompactResult, ContextEngine, ContextEngineFactory, Session } from "../plugins/api.js";
import { assemblyOf } from "../plugins/assembly.js";
import { bounded, sessionOf } from "../plugins/calls.js";
import { Feed } from "../plugins/feed.js";
import { runtime } from "../plugins/sdk.js";
import type { Turn } from "../request/turn.js";
import type { BuiltInEngine } from "./built-in.js";
import {
  type Engine,
  type ManualRequest,
  type ManualResult,
  modelSize,
  type Prepared,
  type TurnState,
} from "./engine.js";
import { withValidThinking } from "./thinking.js";

const roomOf = ({ budget }: Pick<Prepared, "budget">) => Math.floor(budget.room * budget.ratio);

/** Why an engine is asked to compact: the view did not fit, or the user wished it. */
type Occasion = "overflow" | ManualRequest;

export async function startContextEngine(factory: ContextEngineFactory, { raw, dataDir, plugins }: Settings) {
  try {
    const engine = await factory({ config: raw, agentDir: dataDir, workspaceDir: dataDir });
    if (typeof engine?.assemble === "function" && typeof engine.compact === "function") return engine;
    throw new Error("it lacks assemble() or compact()");
  } catch (error) {
    throw new ConfigError(`The context engine "${plugins.contextEngine}" failed to start: ${messageIn(error)}`);
  }
}

/** A plugin's context engine. It edits the built-in view, which has a checkpoint only where the engine allows one. */
export class PluginEngine implements Engine {
  readonly #feed: Feed;

  constructor(
    private readonly engine: ContextEngine,
    private readonly deps: { builtIn: BuiltInEngine; caches: Caches; count: Count; compaction: CompactionSettings },
  ) {
    this.#feed = new Feed(engine, deps.caches);
  }

  async prepare(turn: Turn, state: TurnState): Promise<Prepared> {
    const { builtIn } = this.deps;
    const owns = this.engine.info?.ownsCompaction || state.retry;
    const base = await (owns ? builtIn.inspect(turn, state) : builtIn.prepare(turn, state));
    const assembled = await this.#assemble(turn, (await base.recount?.()) ?? base);
    // A server that truncates never refuses, so not fitting is its refusal.
    const tooLarge = state.retry
      ? base.size > base.budget.trigger
      : base.limits.silent && assembled.size > base.budget.limit;
    return tooLarge ? this.inspect(turn, (await this.#compact(turn, assembled, "overflow")).state) : assembled;
  }

  async inspect(turn: Turn, state: TurnState): Promise<Prepared> {
    return this.#assemble(turn, await this.deps.builtIn.inspect(turn, state));
  }

  preview(turn: Turn, state: TurnState): Promise<Prepared> {
    return this.deps.builtIn.inspect(turn, state);
  }

  async compact(turn: Turn, earlier: TurnState, request: ManualRequest): Promise<ManualResult> {
    const standing = await this.inspect(turn, earlier);
    const sizes = { before: modelSize(standing), window: standing.budget.window };
    const { result, state } = await this.#compact(turn, standing, request);
    const { ok, compacted, reason } = result ?? { reason: "the context engine failed" };
    const why = reason ?? "the context engine gave no reason";
    if (!ok || !compacted) return { outcome: ok ? "skipped" : "failed", reason: why, ...sizes, state };
    const now = await this.inspect(turn, state);
    const after = { after: modelSize(now), generation: now.generation, digest: now.checkpoint?.kind === "digest" };
    return { outcome: "compacted", ...sizes, ...after, state: now.state };
  }

  async afterTurn(turn: Turn, reply: readonly ReplyMessage[]): Promise<void> {
    const room = roomOf(await this.deps.builtIn.budgetOf(turn));
    const said = reply.map(({ content }) => content);
    await this.#call(turn, {}, "afterTurn", (session) => this.#feed.tell(session, turn, said, room));
  }

  async close(): Promise<void> {
    await bounded(5000, () => this.engine.dispose?.()).catch(() => {});
  }

  async #assemble(turn: Turn, base: Prepared): Promise<Prepared> {
    const { request, conversation } = turn;
    const { result, state } = await this.#call(turn, base.state, "assemble", async (session) => {
      await this.#feed.tell(session, turn);
      const { messages, viewFrom } = assemblyOf(request, base.view, base.shown, base.checkpoint);
      const [prompt, { model }] = [request.history[lastPersonIndex(request.history)]?.text ?? "", request.fields];
      const answer = await this.engine.assemble({ ...session, messages, tokenBudget: roomOf(base), model, prompt });
      return viewFrom(answer.messages, answer.systemPromptAddition || undefined);
    });
    const generation = Math.max(base.generation, conversation.generation + (state.pluginCompacted ? 1 : 0));
    if (!result) return { ...base, generation, state, degradations: [...base.degradations, "engine"] };

    const [view, { changed }] = [withValidThinking(turn, result.view, state), result];
    const written = [view.systemAddition, view.summary].flatMap((text) => (text ? [textContent("user", text)] : []));
    let size = changed ? base.budget.fixed : base.size;
    for (const part of changed ? view.tail : []) {
      if (part.kind === "kept") size += tokensBetween(base.shown, part.from, part.to);
      else written.push(part.content);
    }
    const counts = await this.deps.count(written.map(countedText));
    for (const [at, content] of written.entries()) size += sizeOf(content, counts[at] ?? 0);
    return { ...base, generation, state, view, size, changedByPlugin: changed };
  }

  async #compact(turn: Turn, standing: Prepared, occasion: Occasion) {
    turn.onWait();
    const params = {
      tokenBudget: roomOf(standing),
      currentTokenCount: modelSize(standing),
      force: true,
      compactionTarget: occasion === "overflow" ? "budget" : "threshold",
      ...(occasion !== "overflow" && occasion.focus && { customInstructions: occasion.focus }),
    } as const;
    const compact = (session: Session, abortSignal: AbortSignal) =>
      this.engine.compact({ ...session, ...params, abortSignal });
    const { result, state } = await this.#call(turn, standing.state, "compact", compact, occasion);
    return { result, state: result?.ok && result.compacted ? { ...state, pluginCompacted: true } : state };
  }

  /** There is no `result` where the engine threw or hung. `state` has any compaction that it delegated. */
  async #call<T>(
    turn: Turn,
    earlier: TurnState,
    method: string,
    call: (session: Session, signal: AbortSignal) => T | Promise<T>,
    occasion: Occasion = { keep: "turn" },
  ) {
    const { builtIn, compaction } = this.deps;
    const own = sessionOf(turn.conversation);
    // A side call under the same id must not reach the conversation's state.
    const session = turn.isSideCall
      ? { ...own, sessionId: shortHash(own.sessionId + turn.request.history[0]?.hash) }
      : own;
    let state = earlier;
    const delegate = async ({ customInstructions }: Partial<CompactParams>): Promise<CompactResult> => {
      const before = await builtIn.inspect(turn, state);
      ({ state } = await (occasion === "overflow"
        ? builtIn.prepare(turn, state)
        : builtIn.compact(turn, state, { ...occasion, focus: customInstructions ?? occasion.focus })));
      const after = await builtIn.inspect(turn, state);
      if (after.checkpoint?.id === before.checkpoint?.id)
        return { ok: true, compacted: false, reason: "nothing to compact" };
      const sizes = { tokensBefore: modelSize(before), tokensAfter: modelSize(after) };
      return { ok: true, compacted: true, result: { ...sizes, summary: after.checkpoint?.text } };
    };
    // A second more than the built-in compaction takes before its digest stands in.
    const result = await bounded(compaction.timeoutMs + 1000, (signal) =>
      runtime.run(delegate, () => call(session, signal)),
    ).catch((error: unknown) => void turn.call.log.error({ method, cause: causeOf(error) }, "context engine failed"));
    return { result, state };
  }
}
