// What the dashboard says that the model saw.
import { describe, expect, test } from "vitest";
import { conversationIn } from "../support/dialects.js";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { sendJson, summaryOf } from "../support/upstream.js";
import { SITES, useBrowser, useSite } from "./sites.js";

const visit = await useBrowser();
const ONE = { "x-conversation-id": "one" };
const TOOLS = [{ type: "function", function: { name: "look_up", description: "Finds things." } }];
const figure = (tokens) => Number(tokens).toLocaleString("en");

async function longChat(pleat, turns, fields = {}) {
  const chat = pleat.conversation({ headers: ONE, messages: [system("Answer as a pirate.")], tools: TOOLS, ...fields });
  const answers = [];
  for (let turn = 1; turn <= turns; turn++) {
    answers.push(
      await chat.say(turn === 2 ? "My spaniel answers to Biscuit." : `Message ${turn}. ${filler(300, turn)}`),
    );
    await pleat.idle();
  }
  return { chat, answers };
}

describe.each(SITES)("on %s", (name) => {
  const start = useSite(name);

  test("turn 20 of 50 opens from the list, the chart and its number, with its prompt, tokens and action", async () => {
    const { upstream, pleat } = await start({ window: 4000 });
    const { answers } = await longChat(pleat, 50);
    const { page, follow, loading, text, complaints } = await visit(pleat);
    await follow("link", "Message 1.");
    const overview = page.url();
    await loading(page.locator("tbody").getByRole("link", { name: "Turn 20", exact: true }).click());
    const { action, headers } = answers[19];
    expect(await text(".tiles")).toMatch(
      new RegExp(`Action\\s+${action}[^]*Sent to the model\\s+${figure(headers["x-pleat-tokens-sent"])}`),
    );
    expect(await text(".prompt")).toMatch(/Answer as a pirate\.[\s\S]*look_up[\s\S]*checkpoint[\s\S]*Message 20\./);
    expect(await text(".prompt")).not.toContain("Message 21.");
    const turn = page.url();
    const sent = await page.request.get(
      await page.getByRole("link", { name: "Request as sent" }).evaluate((link) => link.href),
    );
    expect(await sent.text()).toBe(upstream.turns()[19].raw.toString());

    await page.goto(overview);
    await loading(
      page
        .locator(".chart")
        .getByRole("link", { name: /^Turn 20:/ })
        .click({ position: { x: 5, y: 5 } }),
    );
    expect(page.url()).toBe(turn);
    await page.goto(overview);
    await page.getByLabel("Go to turn").fill("20");
    await follow("button", "Open");
    expect([page.url(), complaints]).toEqual([turn, []]);
  });

  test("a turn shows what filled the window, what changed, its quotes, and where the cached prefix ended", async () => {
    const { pleat } = await start({
      window: 4000,
      script: { summary: () => summaryOf("Keep `__init__.py`, *.ts and **this**.") },
    });
    const { chat, answers } = await longChat(pleat, 24);
    await chat.say("What does my spaniel answer to? Is it Message 5?");
    const { data } = (await pleat.get("/pleat/conversations/one/turns")).json;
    const { page, follow, text } = await visit(pleat);
    await follow("link", "Message 1.");
    const overview = page.url();
    const open = (turn) => page.goto(`${overview}/turns/${turn}`);

    await open(3);
    expect(await text(".pair")).toMatch(/2 messages \(#4 to #5\) came in\.[\s\S]*only grew.* ends after message #3/);
    expect(await page.locator("#prefix-end + li").innerText()).toMatch(/assistant\s+#4\s+new/);

    const folded = answers.findIndex(({ action }) => action === "compacted") + 1;
    await open(folded);
    expect(await text(".pair")).toMatch(
      /new checkpoint[\s\S]*\(#1 to #\d+\) left the view[\s\S]*ends at the checkpoint/,
    );
    const summary = page.locator("#checkpoint .prose");
    expect([await summary.locator("h4").first().innerText(), await summary.locator("li").innerText()]).toEqual([
      "Decisions",
      "Keep __init__.py, *.ts and this.",
    ]);

    const { parts } = data.at(-1);
    await open(25);
    expect((await text(".legend")).split(/\s+/).slice(0, 12)).toEqual(
      Object.entries(parts).flatMap(([part, tokens]) => [part, figure(tokens)]),
    );
    expect(parts.quotes).toBeGreaterThan(0);
    expect(await page.locator(".prompt .part-quotes").last().innerText()).toMatch(/recalled quotes[\s\S]*<recalled>/);
  });

  test("a clipped message and a pruned result show the text as sent, with what was cut marked", async () => {
    const contextPruning = { mode: "cache-ttl", keepLastAssistants: 1, softTrimRatio: 0.01 };
    const { upstream, pleat } = await start({
      window: 8000,
      config: () => ({ agents: { defaults: { contextPruning } } }),
    });
    const numbered = (count) => Array.from({ length: count }, (_, n) => `v${10_000 + n}`).join(" ");
    await pleat.chat([user(`Clip this. ${numbered(3600)}`)], ONE);
    const clipped = upstream.turns().at(-1).body.messages[0].content;
    await pleat.chat(
      [user("Prune this."), ...toolRound("a", "read", {}, numbered(1200)), assistant("Read."), user("Next.")],
      { "x-conversation-id": "two" },
    );
    const pruned = upstream.turns().at(-1).body.messages[2].content;

    for (const [title, edit, sent, lost] of [
      ["Clip this.", "clipped", clipped, "v12000"],
      ["Prune this.", "trimmed", pruned, "v10600"],
    ]) {
      const { page, follow } = await visit(pleat);
      await follow("link", title);
      const message = page.locator(".prompt > li", { has: page.getByText(edit, { exact: true }) });
      for (const summary of await message.locator(".long summary").all()) await summary.click();
      const shown = await message.locator("pre:visible").allInnerTexts();
      expect(shown.join("").replace(/\s/g, "")).toBe(sent.replace(/\s/g, ""));
      expect(sent).not.toContain(lost);
      await message.getByText("that the model did not get").click();
      expect(await message.locator("del").innerText()).toContain(lost);
    }
  });

  test("each checkpoint has its own tail, time, reason, sizes and turns, and a digest why its summary failed", async () => {
    const { upstream, pleat } = await start({ window: 4000 });
    const { chat, answers } = await longChat(pleat, 30);
    upstream.script.intercept = ({ purpose }, response) => purpose && sendJson(response, 403, {});
    chat.messages.push(...exchanges(30));
    await chat.say("The very last.");
    const { page, follow, loading, text } = await visit(pleat);
    await follow("link", "Message 1.");
    expect(await text(".facts")).toMatch(/A digest of[\s\S]*since the upstream answered with status 403/);

    await loading(page.getByLabel("Checkpoints").getByRole("link", { name: "1", exact: true }).click());
    const first = answers.findIndex(({ action }) => action === "compacted") + 1;
    const [before, after] = [first - 2, first - 1].map((at) => figure(answers[at].headers["x-pleat-tokens-sent"]));
    expect(await text(".facts")).toMatch(
      /A summary of[\s\S]*UTC\. It was made in the background, as the view neared[\s\S]*tokens before, and [\d,]+ after/,
    );
    expect(await text(".facts")).toContain(`Turn ${first - 1} sent ${before}, and turn ${first} with it ${after}.`);
    expect(await text(".facts")).toContain(`from turn ${first} to`);
    expect((await text(".prompt")).match(/^Message \d+\./gm).at(-1)).toBe(`Message ${first}.`);
  });

  test("after /compact or an import, nothing is claimed of a turn that has not happened", async () => {
    const { pleat } = await start();
    const { chat } = await longChat(pleat, 6);
    await chat.say("/compact");
    await pleat.cli(
      ["conversations", "import", "-"],
      JSON.stringify([user("Imported."), assistant("OK."), ...exchanges(49, 10)]),
    );
    const { page, follow, text } = await visit(pleat);
    await follow("link", "Message 1.");
    expect(await text(".facts")).toMatch(/on request[\s\S]*No turn so far/);
    expect(await text()).toContain("It left no tail");
    expect(await text(".tiles")).toContain("on turn 6");

    await page.goBack();
    expect(await text("tbody tr")).not.toContain("%");
    await follow("link", "Imported.");
    expect(await text(".tiles")).toMatch(/^Messages\s+100\s+Compactions\s+0\s+Turns\s+0\s+no turn has gone/);
  });

  test("savings are priced by each turn's and each call's own model", async () => {
    const models = [
      { id: "dear", cost: { input: 1000, cacheRead: 100 } },
      { id: "cheap", cost: { input: 0.1 } },
    ];
    const config = (baseUrl) => ({
      models: { providers: { main: { baseUrl, models } } },
      agents: { defaults: { compaction: { model: "main/cheap" } } },
    });
    const { pleat } = await start({ window: 4000, config });
    const { chat } = await longChat(pleat, 70, { model: "dear" });
    const { page, follow, text } = await visit(pleat);
    await follow("link", "Message 1.");
    const saved = async () => Number(/Cost saved\s+\$([\d.]+)/.exec(await text(".tiles"))[1]);
    const before = await saved();
    await pleat.conversation({ headers: ONE, messages: chat.messages, model: "cheap" }).say("And you?");
    await page.reload();
    expect([before > 1, await saved()]).toEqual([true, expect.closeTo(before, 1)]);
  });

  test("a turn in Anthropic's format shows its system text, and what is carried past the fold", async () => {
    const { pleat } = await start();
    const rules = user(
      "<system-reminder>\nContents of /app/CLAUDE.md (project instructions):\nIndent with tabs.\n</system-reminder>\nBegin.",
    );
    const history = [system("Answer as a pirate."), rules, assistant("Aye."), ...oversized().slice(0, -1)];
    await conversationIn("messages", pleat, { history, headers: ONE }).say("And now?");
    const { page, follow, text } = await visit(pleat);
    await follow("link", "Begin.");
    expect(await page.locator(".chart").count()).toBe(0);
    await follow("link", "Turn 1");
    expect([await text("#system"), await text("#instructions")]).toEqual([
      expect.stringContaining("Answer as a pirate."),
      expect.stringContaining("Indent with tabs."),
    ]);
  });
});
