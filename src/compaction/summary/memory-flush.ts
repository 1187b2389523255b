import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { causeOf } from "../../errors.js";
import type { Conversation } from "../../history/conversation.js";
import { readingStart } from "../../history/message.js";
import { termsOf } from "../../history/terms.js";
import { oneLine } from "../../history/text.js";
import type { Count } from "../../history/tokens.js";
import type { Models } from "../../models/models.js";
import type { MemoryFiles } from "../../store/memory-files.js";
import type { JobContext, MaskedRequest } from "../request.js";
import { ChunkSizer } from "./chunk-sizer.js";
import { TranscriptChunker } from "./chunks.js";
import type { ModelCaller } from "./model-caller.js";
import { FLUSH_ROLE, flushRequest, flushTask, SILENT_TOKEN } from "./prompts.js";
import { isAbout, isReply } from "./relevance.js";

const TRIES = 3;
/** Asking again does not help against these. */
const FINAL_CAUSE = /^(?:TimeoutError|overflow|no room|rate limit|refused|reasoning|status 4)/;
const MOST_NOTES_PER_CALL = 12;
const LONGEST_NOTE = 300;
const SILENT = new RegExp(`${SILENT_TOKEN}|^\\W*no reply\\W*$`, "im");

type Flushed = { notes: string[]; failed: boolean };

type Deps = { modelCaller: ModelCaller; models: Models; files: MemoryFiles; count: Count; log: Logger };

/** The silent call that saves durable notes from what is about to be folded. */
export class MemoryFlush {
  constructor(
    private readonly deps: Deps,
    private readonly settings: NonNullable<CompactionSettings["memoryFlush"]>,
  ) {}

  /** Takes notes on the messages that the request newly folds. */
  async take(request: MaskedRequest, context: JobContext, signal: AbortSignal): Promise<Flushed> {
    const { history, base, cut, flusher: target, conversation } = request;
    const [system, task] = [this.#dated(this.settings.systemPrompt) ?? FLUSH_ROLE, this.#dated(this.settings.prompt)];
    const sizer = new ChunkSizer(this.deps, request, { purpose: "memory-flush", context, signal, target, system });
    const chunker = new TranscriptChunker(history, Math.max(base?.summarised ?? 0, readingStart(history)), cut, true);
    const notes = new Set<string>();
    for (let failures = 0; !chunker.done && failures < TRIES; ) {
      const outcome = await sizer.ask(chunker, async () => (transcript) => flushRequest(transcript, task));
      if (outcome.kind === "answer") {
        const { text, cutOff, chunk } = outcome;
        for (const note of notesIn(request.mask(text), cutOff, chunk.text)) notes.add(note);
        chunk.take();
      } else failures += FINAL_CAUSE.test(outcome.cause) ? TRIES : 1;
    }
    if (!chunker.done) this.deps.log.warn({ conversation: conversation.key }, "memory flush gave up");
    return { notes: [...notes], failed: !chunker.done };
  }

  /** What to ask for, where the notes come with the summary. */
  task(): string {
    const { systemPrompt = "", prompt = flushTask("conversation") } = this.settings;
    return this.#dated(`${systemPrompt} ${prompt}`.trim()) ?? "";
  }

  async save(conversation: Conversation, notes: readonly string[]): Promise<void> {
    await this.deps.files
      .append(conversation, notes)
      .catch((error: unknown) => this.deps.log.warn({ cause: causeOf(error) }, "memory file not written"));
  }

  #dated(text: string | undefined): string | undefined {
    return text?.replaceAll("YYYY-MM-DD", this.deps.files.today());
  }
}

/** The notes in a model's answer about `source`. */
export function notesIn(answer: string, cutOff: boolean, source: string): readonly string[] {
  const lines = answer.split("\n").slice(0, cutOff ? -1 : undefined);
  const BULLET = /^\s*(?:[-*•]|\d+[.)])\s+/;
  const bullets = lines.filter((line) => BULLET.test(line));
  // After a list the token only says that there is no more.
  if (SILENT.test(bullets.length > 0 ? (lines[0] ?? "") : answer)) return [];
  if (bullets.length === 0 && (isReply(answer) || !isAbout(answer, source))) return [];
  const notes = (bullets.length > 0 ? bullets : lines.filter((line) => !line.startsWith("#")))
    .map((line) => oneLine(line.replace(BULLET, ""), LONGEST_NOTE))
    .filter((note) => /\p{L}/u.test(note) && !/[?？]$/.test(note) && !SILENT.test(note));
  return grounded([...new Set(notes)].slice(0, MOST_NOTES_PER_CALL), source);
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
