import { beforeEach, describe, expect, test } from "vitest";
import { stretchIn } from "../support/upstream.js";
import { aider } from "./apps/aider.js";
import { claudeCode } from "./apps/claude-code.js";
import { codex } from "./apps/codex.js";
import { openclaw } from "./apps/openclaw.js";
import { opencode } from "./apps/opencode.js";
import { pi } from "./apps/pi.js";
import { qwenCode } from "./apps/qwen-code.js";
import { drive, messagesOf } from "./driver.js";
import { RELEASES } from "./project.js";
import { ASKS, EDITS, ERRAND, RULE } from "./task.js";

const joined = (messages) => messages.map(({ text }) => text).join("\n");
const tagged = (text: string, tag: string) => new RegExp(`<${tag}>([\\s\\S]*?)</${tag}>`).exec(text)?.[1].trim();

/** A turn's view as text: all of it, all but the system's part, and that without the checkpoint's record. */
function withTexts(turn) {
  const messages = messagesOf(turn.view);
  const conversation = joined(messages.filter(({ role }) => role !== "system" && role !== "developer"));
  const record = /<conversation-record[\s\S]*<\/conversation-record>/.exec(conversation)?.[0];
  const replies = joined(messages.filter(({ role }) => role === "assistant"));
  return { ...turn, all: joined(messages), conversation, record, kept: conversation.replace(record, ""), replies };
}

const APPS = [claudeCode, codex, opencode, pi, qwenCode, aider, openclaw];

describe.each(APPS.map((app) => [app.name, app]))("%s", (_name, app) => {
  let running: ReturnType<typeof drive>;
  let session: Awaited<typeof running>;
  let folded: ReturnType<typeof withTexts>[];

  /** The app runs once, in whichever of its tests comes first, since the servers stop with a test. */
  beforeEach(async () => {
    running ??= drive(app);
    session = await running;
    folded ??= session.turns.map(withTexts).filter(({ record }) => record);
  });

  /** Fails with the steps for which `faultIn` names a fault, so that no whole view is printed. */
  function expectNoFault(turns, faultIn) {
    const steps = {};
    for (const turn of turns) {
      const fault = faultIn(turn)?.slice(0, 300);
      if (fault) steps[fault] = `${steps[fault] ?? "at steps"} ${turn.number}`;
    }
    expect(turns.length, "views to check").toBeGreaterThan(0);
    expect(steps).toEqual({});
  }

  const missing = (texts: string[], view: string) => {
    const lost = texts.filter((text) => !view.includes(text));
    return lost.length > 0 ? `missing: ${lost.join(" | ")}` : undefined;
  };

  /** The stretches over which the app resends the history as it was. */
  const stretchOf = ({ run }) => (app.rewritesOnResume ? run : 0);

  test("finishes the task with its own tools, and sees no error", () => {
    expect(
      missing(
        EDITS.map(({ to }) => to.trim()),
        session.code,
      ),
    ).toBeUndefined();
    expect(session.unscripted).toBe(0);
    expect(session.faults).toEqual([]);
    expect(new Set(session.responses.map(({ status }) => status))).toEqual(new Set([200]));
    expect(session.responses.flatMap(({ headers }) => headers["x-pleat-degraded"] ?? [])).toEqual([]);
  });

  test("leaves the user's files as they were, and ends each run with its figures and no warning", () => {
    expect(session.traces).toEqual([]);
    const lines = [expect.stringMatching(/^\d+ turns, \d+ compactions?, [1-9]/), expect.stringContaining("dashboard")];
    expect(session.printed.map((run) => run.filter((line) => !line.startsWith("Waiting")))).toEqual([
      lines,
      lines,
      lines,
    ]);
  });

  test("has each turn recorded as the upstream got it, in under 1 KB on average", () => {
    const { count, unlike, meanBytes } = session.records;
    expect([count >= session.turns.length, unlike]).toEqual([true, 0]);
    // The rest of its row takes 150 bytes.
    expect(meanBytes).toBeLessThan(850);
  });

  if (app.tools?.delegate) {
    test("gives a subagent a conversation of its own, with nothing of its parent's", () => {
      const idOf = ({ exchange }) => exchange.response.headers["x-conversation-id"];
      const [first, second] = session.delegated;
      expect(idOf(second)).toBe(idOf(first));
      expect(idOf(first)).not.toBe(idOf(session.turns[0]));
      expect(withTexts(second).all).toContain(ERRAND);
      expect(withTexts(second).all).not.toContain(ASKS[0]);
    });
  }

  if (app.marksCache) {
    test("misses the provider's cache only at a fold, or where its instructions change", () => {
      const turns = session.turns.map(withTexts).map((turn, at, all) => ({ ...turn, before: all[at - 1] }));
      const growing = turns.filter(
        ({ before, record, instructions }) =>
          before && before.record === record && before.instructions === instructions,
      );
      expectNoFault(growing, ({ cache, before }) =>
        cache.read < before.cache.read + before.cache.written
          ? "less was read than the step before had cached"
          : undefined,
      );
    });
  }

  test("is folded several times, also past its newest plan", () => {
    expect(new Set(folded.map(({ record }) => record)).size).toBeGreaterThanOrEqual(3);
    const pastPlan = ({ number, plan, replies }) =>
      number > plan.step + 1 && !replies.includes(`Step ${plan.step + 1}.`);
    expect(folded.some(pastPlan)).toBe(true);
  });

  test("has the person's first words as its task", () => {
    expectNoFault(folded, ({ conversation, kept }) => {
      const task = tagged(conversation, "user-task");
      if (task === undefined) return missing([ASKS[0]], `${kept}${tagged(conversation, "(?:user|turn)-request")}`);
      return task === ASKS[0] ? undefined : `<user-task> is: ${task}`;
    });
  });

  test("has the open request in view, and is offered no other as the current one", () => {
    expectNoFault(folded, ({ conversation, kept, ask }) => {
      const request = tagged(conversation, "user-request");
      // A <turn-request> stays after its turn has ended, and does not claim to be the current one.
      if (request === undefined) return missing([ask], kept);
      return request === ask ? undefined : `<user-request> is: ${request}`;
    });
  });

  test("has the newest project instructions whole, and loses the older ones", () => {
    const isWhole = ({ all, instructions }) => all.includes(instructions.trim());
    expectNoFault(folded, (turn) => (isWhole(turn) ? undefined : "they are not whole"));
    expect(
      folded
        .at(-1)
        .all.split("\n")
        .filter((line) => RELEASES.some((rule) => line.includes(rule))),
    ).toEqual([RELEASES[1]]);
  });

  test("has its newest plan in view", () => {
    expectNoFault(folded, ({ all, plan }) => missing([...plan.done, ...plan.open], all));
  });

  test("has only the person's words as standing rules", () => {
    expectNoFault(folded, ({ conversation }) => {
      const rules = tagged(conversation, "user-rules")?.split("\n") ?? [];
      const isTyped = (rule: string) => session.turns.some(({ ask }) => ask.includes(rule.replace(/^- /, "")));
      const foreign = rules.filter((rule) => !isTyped(rule));
      return foreign.length > 0 ? `<user-rules> has: ${foreign.join(" | ")}` : missing([RULE], conversation);
    });
  });

  // aider has no tools, so it loads no skill and runs no command.
  if (app.tools) {
    test("still knows which skill it loaded", () => {
      expectNoFault(folded, ({ all, conversation, skill }) =>
        all.includes(skill.text) ? undefined : missing([skill.name], conversation),
      );
    });

    test("still knows which files it changed, and which command fails", () => {
      expectNoFault(folded, ({ conversation, changed = [] }) => missing(changed, conversation));
      const whileFailing = folded.filter(({ failing }) => failing);
      expectNoFault(whileFailing, ({ conversation, failing }) => missing([failing], conversation));
    });
  }

  test("keeps one conversation id", () => {
    const idOf = (turn) => turn.exchange.response.headers["x-conversation-id"];
    expectNoFault(session.turns, (turn) => {
      const first = session.turns.find((other) => stretchOf(other) === stretchOf(turn));
      return idOf(turn) && idOf(turn) === idOf(first) ? undefined : `not the id of step ${first.number}`;
    });
  });

  test("has no step summarised twice", () => {
    const read = session.summaries.flatMap((summary) =>
      [...stretchIn({ body: messagesOf(summary.body) }).matchAll(/Step \d+(?=\.)/g)].map(
        ([step]) => `${step}${app.rewritesOnResume ? ` in run ${summary.run}` : ""}`,
      ),
    );
    expect(new Set(read).size).toBeGreaterThan(session.turns.length / 2);
    expect(read.filter((step, at) => read.indexOf(step) < at)).toEqual([]);
  });
});
