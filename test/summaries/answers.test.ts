// What counts as a summary, and where in an answer it is found.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isSummary } from "../../src/compaction/summary/audit.js";
import { splitThinking } from "../../src/compaction/summary/thinking.js";
import { viewIn } from "../support/folding.js";
import { assistant, toolCall } from "../support/histories.js";
import { configWith, tempFolder } from "../support/pleat.js";
import { EMPTY_HEADINGS, sendJson, summaryOf } from "../support/upstream.js";
import { OTHERS, SOURCES, SUMMARIES } from "./answers.js";
import { folding, long, summarising } from "./rig.js";

const GOOD = summaryOf("The bakery moves to Canal Road.");
const later = () => [...long(), assistant("Go on."), ...long(1)];

test.each(SUMMARIES)("about a chat in %s, %j is a summary", (language, text) => {
  expect(isSummary(text, SOURCES[language])).toBe(true);
});

test.each(OTHERS)("about a chat in %s, %j is none", (language, text) => {
  expect(isSummary(text, SOURCES[language])).toBe(false);
});

describe("after a good summary", () => {
  async function foldTwice(second, compaction = {}) {
    const { upstream, pleat } = await summarising({ summary: () => GOOD }, compaction);
    await pleat.chat(long());
    upstream.script.summary = () => second;
    return { answer: await pleat.chat(later()), view: viewIn(upstream), upstream, pleat };
  }

  test.each([
    ["safeguard", "Pahoittelen, en voi tehdä tätä."],
    ["default", "Pahoittelen, en voi tehdä tätä."],
    ["default", { content: "The river, the harbour, pahoittelen.", tool_calls: [toolCall("a", "find")] }],
  ])("in mode %s, %j leaves it standing, and is tried again", async (mode, second) => {
    const { answer, view, upstream, pleat } = await foldTwice(second, { mode });
    expect([answer.headers["x-pleat-degraded"], /Canal Road/.test(view), /pahoittelen/i.test(view)]).toEqual([
      "digest",
      true,
      false,
    ]);
    upstream.script.summary = () => summaryOf("Better.");
    await pleat.chat(later());
    await pleat.idle();
    await pleat.chat(later());
    expect(viewIn(upstream)).toContain("Better.");
  });

  test.each(["safeguard", "default"])("in mode %s, slight prose is added to it", async (mode) => {
    const { answer, view } = await foldTwice("They talked about the harbour.", { mode });
    expect(answer.action).toBe("compacted");
    expect(view).toMatch(/about the harbour\.\n(?:## Decisions\n)?- The bakery moves/);
  });

  test.each([
    ["This content violates our usage policies.", true],
    ["The river, the harbour and the castle.", false],
  ])("under the headings, %j leaves its lines standing: %s", async (line, stands) => {
    const { upstream, pleat } = await foldTwice(summaryOf(line));
    await pleat.chat([...later(), assistant("Go on."), ...long(2)]);
    const view = viewIn(upstream);
    expect([view.includes(line), view.includes("Canal Road")]).toEqual([true, stands]);
  });

  test.each(["Pahoittelen, en voi tehdä tätä.", '{"name": "find", "arguments": {"query": "river"}}'])(
    "a plugin's %j is passed over for the built-in summariser",
    async (second) => {
      const path = join(tempFolder(), "p.mjs");
      const summarize = `({ previousSummary }) => previousSummary ? ${JSON.stringify(second)} : ${JSON.stringify(GOOD)}`;
      writeFileSync(
        path,
        `export default (api) => api.registerCompactionProvider({ id: "p", summarize: ${summarize} });`,
      );
      const config = { ...configWith({ provider: "p" }), plugins: { load: { paths: [path] } } };
      const { upstream, pleat } = await folding({}, config);
      await pleat.chat(long());
      await pleat.chat(later());
      expect(upstream.summaries()[0].raw.toString()).toContain("Canal Road");
      expect(viewIn(upstream)).toContain("Summary number");
    },
  );
});

test("a refusal is no note", async () => {
  const { upstream, pleat } = await folding({ "memory-flush": () => "I can't do that." });
  await pleat.chat(long());
  expect([upstream.flushes().length, viewIn(upstream).includes("## Notes")]).toEqual([1, false]);
});

describe("thinking", () => {
  const MARKUP = [
    "<think>\nMusing.\n</think>\n\n",
    "<think>Musing</think>",
    "Musing.\n</think>\n",
    "<thinking>Musing.</thinking><reflection>Musing.</reflection>\n",
    "<seed:think>Musing.</seed:think>",
    "[THINK]Musing.[/THINK]",
    "◁think▷Musing.◁/think▷",
    "<|begin_of_thought|>Musing.<|end_of_thought|>\n<|begin_of_solution|>\n",
    "<|START_THINKING|>Musing.<|END_THINKING|><|START_RESPONSE|>",
    "<|channel|>analysis<|message|>Musing.<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisMusing.assistantfinal",
    "<|channel>thought\nMusing.<channel|>",
    '<details type="reasoning" done="true">\nMusing.\n</details>\n',
    "<think>Musing on the </think> tag.\n</think>\n",
    "<think></think>\n<summary>\n",
  ];
  const TEXTS = [
    GOOD,
    summaryOf("Strip <think> and </think> from replies, and keep <summary> tags."),
    summaryOf("Handle a stray </think>"),
    summaryOf("Replies look like this:\n```\n<think>\nHm.\n</think>\n```"),
    "The parser drops a stray </think> in replies, and <think> too.",
    "The stop string is </think>\nThe parser is done.",
    "## Entscheidungen\n- Der Parser steht.\n</think>\n## Aufgaben\n- Testen.",
  ];

  test.each(["", ...MARKUP])("%j is taken off, and what follows stays whole", (markup) => {
    for (const text of TEXTS) expect(splitThinking(markup + text).answer).toBe(text);
  });

  test.each([
    { content: "", reasoning_content: `Musing.\n${GOOD}` },
    {
      content: null,
      reasoning: `Musing.\n${summaryOf("Musing.")}\n\nMusing again.\n${GOOD}\nNone.\n\nMusing at the end.`,
    },
    { content: "Done.", reasoning_details: [{ type: "reasoning.text", text: GOOD }] },
    { content: [{ type: "thinking", thinking: [{ type: "text", text: GOOD }] }] },
    { content: `<think>\nMusing.\n${GOOD}` },
    { content: `Musing.\n${GOOD}\n</think>` },
    { content: `Thinking Process:\n\n1. Musing.\n\n${GOOD}` },
    { content: `Okay, I need to write this up. Musing.\n\n${GOOD}` },
  ])("the summary in %j is found", async (said) => {
    const body = { choices: [{ message: said, finish_reason: "stop" }] };
    const { upstream, pleat } = await summarising({
      intercept: ({ purpose }, response) => purpose && sendJson(response, 200, body),
    });
    await pleat.chat(long());
    expect(viewIn(upstream)).toContain("## Decisions\n- The bakery moves to Canal Road.\n## Open TODOs");
    expect(viewIn(upstream)).not.toContain("Musing");
  });

  test("a summary under headings of another language is found in the thinking", async () => {
    const reasoning_content = "## Ziele\n- The river.\n## Aufgaben\n- The harbour.\n## Regeln\n- The castle.";
    const { upstream, pleat } = await summarising({ summary: () => ({ content: "", reasoning_content }) });
    await pleat.chat(long());
    expect(viewIn(upstream)).toContain(reasoning_content);
  });

  test.each([
    { content: "", reasoning_content: "They talk of a river, a harbour and a castle." },
    { content: "", reasoning_content: `The river matters. The form is:\n${EMPTY_HEADINGS}` },
    { content: "", reasoning_content: "1. Decisions: the river?\n2. Open TODOs: a harbour\n3. Exact identifiers: hm" },
    { content: "<think>They talk of a river, a harbour and a castle." },
  ])("%j is mere musing", async (said) => {
    const { pleat } = await summarising({ summary: () => said });
    expect((await pleat.chat(long())).headers["x-pleat-degraded"]).toBe("digest");
  });
});
