import { SPEAKERS } from "../context/markup.js";
import { chat } from "../dialects/chat/index.js";
import { parseJson } from "../json/values.js";
import { BatchDropper } from "./batch-dropper.js";
import { type Part, tokensOf } from "./meter.js";
import type { Question } from "./questions.js";
import type { Recording } from "./recording.js";

/** The grade goes by words and figures, so every way of asking tells the model to name them. */
const INSTRUCTION =
  "Answer the last message from what was said in this conversation. Be brief, and name the facts and figures that your answer rests on.";

const message = (role: string, content: string) => JSON.stringify({ role, content });

/** For each question, what a client would send, and the two prompts that Pleat's view of it is set beside. */
export async function questionPrompts(recording: Recording, questions: readonly Question[], room: number) {
  const { meter, system, history } = recording;
  // Strict templates take one system message, and no provider takes a call without its result.
  const fixed = await meter.parts([message("system", [...system.map(({ text }) => text), INSTRUCTION].join("\n\n"))]);
  const endsInCall = chat.content(parseJson(history.at(-1)?.json ?? ""))?.calls.length;
  const said = endsInCall ? history.slice(0, -1) : history;
  // Those templates also take a question only after a reply.
  const before =
    said.at(-1)?.role === "assistant" ? said : [...said, ...(await meter.parts([message("assistant", "OK.")]))];
  const asked = await meter.parts(questions.map(({ question }) => message("user", question)));

  // One cut serves all questions, so that a server's prompt cache does too.
  const dropper = new BatchDropper(room - tokensOf(fixed) - Math.max(0, ...asked.map(({ tokens }) => tokens)));
  for (const { at } of recording.turns) dropper.keep(before.slice(0, at));
  const newest = dropper.keep(before);
  const opening = newest.findIndex(({ role }) => role === "user");
  const kept = newest.slice(newest.length < before.length ? Math.max(0, opening) : 0);

  const all = [...system, ...history];
  const withEvidence = async ({ question, evidence }: Question, whole: boolean) => {
    const lines = evidence
      .toSorted((a, b) => a.index - b.index)
      .map(({ index, sentence }) => {
        const { role = "user", text = "" } = all[index] ?? {};
        return `${SPEAKERS[role]}: ${whole ? text : sentence}`;
      });
    const quoted = lines.length > 0 ? ["From earlier in this conversation:", ...new Set(lines), ""] : [];
    return [...fixed, ...(await meter.parts([message("user", [...quoted, question].join("\n"))]))];
  };
  const evidenceOnly: Part[][] = [];
  for (const question of questions) {
    const whole = await withEvidence(question, true);
    evidenceOnly.push(tokensOf(whole) <= room ? whole : await withEvidence(question, false));
  }
  return {
    /** All but the question itself. */
    conversation: [...fixed, ...before],
    asked,
    dropOldest: asked.map((question) => [...fixed, ...kept, question]),
    evidenceOnly,
  };
}
