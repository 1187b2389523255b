// Whatever a client sends, each turn's record gives the bytes that the upstream answered.
import fc from "fast-check";
import { expect } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { bodyIn, DIALECTS, sendIn } from "../support/dialects.js";
import { repliesIn, turns, turnsIn } from "../support/generated.js";
import { BIG, filler, system, withBigIntegers } from "../support/histories.js";
import { blocksOf, isThinking } from "../support/messages-prompt.js";
import { SERVER_TOOLS, withMarks } from "../support/messages-shapes.js";
import { SEED } from "../support/runs.js";
import { sendJson, summaryOf } from "../support/upstream.js";

export const WINDOW = 4000;
export const PRUNING = {
  agents: {
    defaults: { contextPruning: { mode: "cache-ttl", softTrim: { maxChars: 300, headChars: 80, tailChars: 80 } } },
  },
};
export const scriptFor = (name) => ({
  window: WINDOW,
  takesPrefill: true,
  checksSignatures: false,
  ollama: name === "ollama",
});

export const asciiOnly = (json) =>
  json.replace(/[\u0080-\uffff]/g, (own) => `\\u${own.charCodeAt(0).toString(16).padStart(4, "0")}`);

const habits = fc.record({
  indent: fc.constantFrom(undefined, undefined, 1),
  ascii: fc.boolean(),
  summariserFails: fc.nat(3).map((n) => n === 0),
  /** How it treats its history from turn to turn. */
  manner: fc.constantFrom("appends", "appends", "slides", "rewinds"),
  systemChanges: fc.boolean(),
  replicas: fc.infiniteStream(fc.nat(1)),
});

/** The places at which a person's turn starts. */
const startsOf = (perTurn) => perTurn.map((_, n) => perTurn.slice(0, n).flat().length);

/** Plays generated conversations through two replicas. Gives each one's headers and the bodies that were answered. */
export async function playGenerated(name, upstream, pleats, numRuns) {
  const { list } = DIALECTS[name];
  const played = [];
  const property = fc.asyncProperty(turns, habits, async (generated, habit) => {
    const id = `run-${played.length}`;
    const [headers, bodies] = [
      { key: `sk-${id}`, "anthropic-beta": "compact-2026-01-12", "x-conversation-id": id },
      [],
    ];
    played.push({ id, headers: { authorization: `Bearer ${headers.key}` }, bodies });
    const perTurn = turnsIn(name, generated);
    const [items, starts] = [perTurn.flat(), startsOf(perTurn)];
    upstream.script.summary = ({ ordinal }) => summaryOf(`Summary "${ordinal}" of 会议.`);
    upstream.script.intercept = ({ purpose }, response) =>
      habit.summariserFails && purpose && sendJson(response, 400, {});

    const ends = repliesIn(name, items);
    const order = habit.manner === "rewinds" ? ends.flatMap((at, n) => (n % 4 === 3 ? [at, ends[n >> 1]] : at)) : ends;
    for (const [n, at] of order.entries()) {
      const from = habit.manner === "slides" ? (starts.filter((start) => start < at).at(-4) ?? 0) : 0;
      const opening = bodyIn(
        name,
        [system(`${filler(150, habit.systemChanges ? n % 3 : 0)} ${habit.systemChanges && n}`)],
        {
          extra: { kept: BIG },
          ...(name === "ollama" && { options: { num_ctx: WINDOW + 500 } }),
        },
      );
      const plain = {
        ...opening,
        ...(name === "messages" && { tools: SERVER_TOOLS }),
        [list]: [...opening[list], ...items.slice(from, at)],
      };
      const json = withBigIntegers(
        name === "messages" ? { ...withMarks(plain, n), stream: n % 2 === 0 } : plain,
        habit.indent,
      );
      const said = name === "messages" ? blocksOf(items[at].content).filter((block) => !isThinking(block)) : undefined;
      upstream.script.reply = () =>
        said ? { blocks: said } : name === "chat" ? items[at] : DIALECTS[name].text(items[at]) || "OK.";

      const answer = await sendIn(
        name,
        pleats[habit.replicas.next().value],
        habit.ascii ? asciiOnly(json) : json,
        headers,
      );
      if (answer.status === 200) bodies.push(upstream.turns().at(-1).raw.toString());
    }
    expect(bodies.length).toBeGreaterThan(0);
    for (const pleat of pleats) await pleat.idle?.();
    await expectRecords(pleats[0], played.slice(-1));
    upstream.requests.length = 0;
  });
  await fc.assert(property, { seed: SEED, numRuns, endOnFailure: true });
  return played;
}

export async function expectRecords(pleat, played) {
  for (const { id, headers, bodies } of played) {
    const { data } = (await pleat.get(`/pleat/conversations/${id}/turns`, headers)).json;
    expect(data.map(({ turn, recorded }) => [turn, recorded])).toEqual(bodies.map((_, at) => [at + 1, true]));
    for (const [at, body] of bodies.entries()) {
      const { text } = await pleat.get(`/pleat/conversations/${id}/turns/${at + 1}/request`, headers);
      expect(text === body, `turn ${at + 1} of ${id} gives ${text.slice(0, 200)}`).toBe(true);
    }
  }
}

/** The parts that the pages label in all those turns. It fails where a kept message is not found in the transcript. */
export function labelsIn(settings) {
  return Archive.use(settings, async (archive) => {
    const labels = new Set();
    for (const conversation of await archive.list({})) {
      const transcript = await archive.transcript(conversation);
      for (const turn of await archive.turns.list(conversation)) {
        const { blocks, view } = await archive.turns.seen(transcript, turn);
        const unplaced = blocks.filter(({ part, original }) => part === "tail" && !original);
        // The result of a call that is folded away goes as a text of Pleat's.
        const strangers = unplaced.filter(({ content }) => !content.text.includes("<late-result>"));
        expect(
          strangers.map(({ content }) => content.body.slice(0, 300) || content.text),
          `turn ${turn.number} of ${conversation.id}`,
        ).toEqual([]);
        const count = (wanted) => blocks.filter(({ part }) => part === wanted).length;
        expect([count("checkpoint"), count("quotes")]).toEqual([view?.checkpoint ? 1 : 0, view?.quotes?.length ?? 0]);
        for (const { part, edit } of blocks) labels.add(edit ?? part);
      }
    }
    return [...labels];
  });
}
