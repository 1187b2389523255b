import { describe, expect, test } from "vitest";
import { rig } from "../support/pleat.js";
import { tokensIn } from "../support/tokens.js";
import { answers, expectOneConversationReadOnce, pages, questions, reply, TURNS, WINDOW } from "./conversation.js";
import { runApp } from "./run.js";

test("the conversation is over five times the window", () => {
  expect(tokensIn([...questions, ...pages, ...answers].join("\n"))).toBeGreaterThan(5 * WINDOW);
});

describe.each([
  ["openai.js", "chat"],
  ["openai.js", "runTools"],
  ["openai.js", "responses"],
  ["python.py", "chat"],
  ["python.py", "responses"],
  ["vercel.js", "responses"],
  ["vercel.js", "responses, unstored"],
  ["vercel.js", "chat"],
  ["vercel.js", "compatible"],
  ["langchain.js", "chat"],
  ["langchain.js", "responses"],
  ["agents.js", "responses"],
  ["agents.js", "chat"],
  ["curl.js", "chat"],
  ["curl.js", "responses"],
])("%s on %s", (app, route) => {
  test.each([false, true])("runs on past the window and never sees its overflow (streamed: %s)", async (stream) => {
    // Pleat is not told the window, so it has to run into it once.
    const { upstream, pleat } = await rig({ window: WINDOW, known: false, script: { reply, alternation: true } });
    const { stdout, stderr } = await runApp(app, pleat, { route, stream, questions });
    await pleat.idle();

    expect(stderr).toBe("");
    expect(stdout.trimEnd().split("\n")).toEqual(answers);
    expect(upstream.faults()).toEqual([]);
    const path = route.startsWith("responses") ? "/v1/responses" : "/v1/chat/completions";
    const forms = upstream.turns().map((turn) => `${turn.path} ${turn.body.stream ?? false}`);
    expect(new Set(forms)).toEqual(new Set([`${path} ${stream}`]));

    // Two requests a question, so the client repeated none.
    const actions = pleat.logs.filter(({ msg }) => msg === "request").map(({ action }) => action);
    const times = (action) => actions.filter((taken) => taken === action).length;
    expect(actions).toHaveLength(2 * TURNS);
    expect(upstream.turns().filter(({ overflowed }) => overflowed)).toHaveLength(1);
    expect([times("recovered"), times("degraded")]).toEqual([1, 0]);
    expect(times("reused")).toBeGreaterThan(2 * times("compacted"));
    await expectOneConversationReadOnce({ upstream, pleat });
  });

  test("takes Pleat's streamed answer to /compact, and goes on from the summary", async () => {
    const { upstream, pleat } = await rig({ window: WINDOW, script: { reply } });
    const asked = [questions[0], questions[1], "/compact", questions[2]];
    const { stdout, stderr } = await runApp(app, pleat, { route, stream: true, questions: asked });

    expect(stderr).toBe("");
    expect(stdout.trimEnd().split("\n").slice(2)).toEqual([expect.stringContaining("Compacted"), answers[2]]);
    expect(upstream.turns()).toHaveLength(6);
    expect(upstream.seen()).toContain("Summary number");
    expect(upstream.seen()).not.toMatch(/Compacted|msg_pleat/);
  });
});
