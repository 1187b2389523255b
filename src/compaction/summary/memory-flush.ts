import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { causeOf } from "../../errors.js";
import { termsOf } from "../../history/terms.js";
import { oneLine } from "../../history/text.js";
import type { Models } from "../../models/models.js";
import type { MemoryFiles } from "../../store/memory-files.js";
import { type Count, countOne } from "../../tokens/counter.js";
import type { CompactionRequest } from "../request.js";
import { ChunkSizer, TranscriptChunker } from "./chunks.js";
import type { JobContext, ModelCaller } from "./model-caller.js";
import { FLUSH_ROLE, flushRequest, SILENT_TOKEN } from "./prompts.js";

const TRIES = 3;
const MOST_NOTES_PER_CALL = 12;
const LONGEST_NOTE = 300;
const SILENT = new RegExp(`${SILENT_TOKEN}|^\\W*no reply\\W*$`, "im");

type Flushed = { notes: string[]; failed: boolean };

interface Deps {
  modelCaller: ModelCaller;
  models: Models;
  files: MemoryFiles;
  count: Count;
  log: Logger;
}

/** The silent call that saves durable notes from what is about to be folded. It never throws. */
export class MemoryFlush {
  constructor(
    private readonly deps: Deps,
    private readonly settings: NonNullable<CompactionSettings["memoryFlush"]>,
  ) {}

  /** Takes notes on the messages from `from` to the cut that are not `known` yet. `finish` gives it `ms` more. */
  start(
    request: CompactionRequest,
    from: number,
    known: readonly string[],
    context: JobContext,
  ): { finish(ms: number): Promise<Flushed> } {
    const late = new AbortController();
    const own = {
      ...context,
      signal: AbortSignal.any([context.signal, late.signal]),
      get urgent() {
        return context.urgent;
      },
    };
    const flushed = this.#extract(request, from, known, own).catch(() => ({ notes: [], failed: true }));
    return {
      finish(ms) {
        const timer = setTimeout(() => late.abort(), ms);
        return flushed.finally(() => clearTimeout(timer));
      },
    };
  }

  async #extract(
    request: CompactionRequest,
    from: number,
    known: readonly string[],
    context: JobContext,
  ): Promise<Flushed> {
    const { modelCaller, models, files, count, log } = this.deps;
    const dated = (text: string | undefined) => text?.replaceAll("YYYY-MM-DD", files.today());
    const [system, task] = [dated(this.settings.systemPrompt) ?? FLUSH_ROLE, dated(this.settings.prompt)];
    const sizer = new ChunkSizer(models, request, request.flusher);
    const chunker = new TranscriptChunker(request.history, from, request.cut, true);
    const frame = await countOne(count, system + flushRequest("", task));
    const notes = new Set(known);
    for (let failures = 0; !chunker.done && failures < TRIES; ) {
      const { limits, window, cap } = await sizer.sizes();
      const taken = frame + cap / limits.ratio;
      const room = sizer.room(window, taken);
      if (room === undefined) break;
      const chunk = chunker.peek(room);
      const user = flushRequest(chunk.text, task);
      const outcome = await modelCaller.ask(
        { purpose: "memory-flush", target: request.flusher, limits, dialect: request.dialect, system, user, cap },
        context,
      );
      if (outcome.kind === "answer") {
        for (const note of grounded(notesIn(outcome.text, outcome.cutOff), chunk.text)) notes.add(note);
        chunk.take();
      } else if (outcome.kind === "overflow") {
        if (!sizer.refused(taken + chunk.tokens, outcome.explained)) break;
      } else failures += outcome.cause === "TimeoutError" ? TRIES : 1;
    }
    if (!chunker.done) log.warn({ conversation: request.conversation.key }, "memory flush gave up");
    return { notes: [...notes].slice(new Set(known).size), failed: !chunker.done };
  }

  /** Says whether the notes reached their file. */
  async save(request: CompactionRequest, notes: readonly string[]): Promise<boolean> {
    try {
      await this.deps.files.append(request.conversation, notes);
      return true;
    } catch (error) {
      this.deps.log.warn({ cause: causeOf(error) }, "memory file not written");
      return false;
    }
  }
}

function notesIn(answer: string, cutOff: boolean): string[] {
  const lines = answer.split("\n").slice(0, cutOff ? -1 : undefined);
  const BULLET = /^\s*(?:[-*•]|\d+[.)])\s+/;
  const bullets = lines.filter((line) => BULLET.test(line));
  // After a list the token only says that there is no more.
  if (SILENT.test(bullets.length > 0 ? (lines[0] ?? "") : answer)) return [];
  const notes = (bullets.length > 0 ? bullets : lines.filter((line) => !line.startsWith("#")))
    .map((line) => oneLine(line.replace(BULLET, ""), LONGEST_NOTE))
    .filter((note) => /\p{L}/u.test(note) && !/[?？]$/.test(note) && !SILENT.test(note));
  return [...new Set(notes)].slice(0, MOST_NOTES_PER_CALL);
}

/** Weak models pad their list with inventions. Where no note uses the source's words, as in a translation, there is no telling. */
function grounded(notes: readonly string[], source: string): readonly string[] {
  const said = termsOf(source);
  const shares = notes.map((note) => {
    const terms = [...termsOf(note)];
    return terms.filter((term) => said.has(term)).length / terms.length;
  });
  return shares.some((share) => share > 0.6) ? notes.filter((_, at) => (shares[at] ?? 0) > 0.3) : notes;
}
