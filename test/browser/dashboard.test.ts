import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ADMIN_TOKEN, bearer } from "../deployment/team.js";
import { oversized } from "../support/folding.js";
import { assistant, filler, system, toolRound, user } from "../support/histories.js";
import { summaryOf } from "../support/upstream.js";
import { doubleNextPost, SITES, useBrowser, useSite } from "./sites.js";

const MARKUP = `<img src=x onerror="document.title='hit'"><script>document.title='hit'</script></pre><h1>big</h1>[a](//b) ![c](d)`;
const HOSTILE = [
  system(MARKUP),
  user(`<i>Never</i> forget ${MARKUP}`),
  ...toolRound("a", "<i>f</i>", { MARKUP }, MARKUP),
  assistant(MARKUP),
];
const script = { summary: () => summaryOf(MARKUP), "memory-flush": () => `- Note ${MARKUP}` };
const ONE = { "x-conversation-id": "one" };

const visit = await useBrowser();

describe.each(SITES)("on %s", (name) => {
  const start = useSite(name);

  async function withData() {
    const { pleat } = await start({ script });
    const chat = pleat.conversation({
      model: "<u>m</u>",
      messages: [...HOSTILE],
      tools: [{ type: "function", function: { name: "<i>f</i>", description: MARKUP } }],
      headers: { "x-conversation-id": '<b id="x">chat</b>' },
    });
    await chat.say("First.");
    chat.messages.push(...oversized().slice(0, -1));
    await chat.say(`Last. ${"x".repeat(300)}`);
    return pleat;
  }

  /** The address of every kind of page. */
  async function pagesOf({ page, follow }, words) {
    const [list, query] = [page.url(), new URLSearchParams({ q: words })];
    await follow("link", "Never");
    const below = ["", "/turns", "/turns/1", "/turns/2", "/transcript", `/transcript?${query}`, "/delete"];
    return [list, `${list}?${query}`, ...below.map((path) => page.url() + path)];
  }

  test("with nothing stored, it shows how to connect", async () => {
    const { pleat } = await start();
    expect(await (await visit(pleat)).text()).toContain(`curl ${pleat.url}/chat/completions`);
  });

  test("on every page all text stays text, and every link stays in the dashboard", async () => {
    const pleat = await withData();
    const browsing = await visit(pleat);
    const { page, origins, complaints, text } = browsing;
    const pages = await pagesOf(browsing, MARKUP);
    for (const part of ["summary", "notes", "ledger", "It replaced"])
      expect(await page.locator("section", { has: page.getByRole("heading", { name: part }) }).innerText()).toContain(
        MARKUP,
      );
    for (const url of pages) {
      await page.goto(url);
      expect(await text()).toContain("<i>Never</i> forget <img");
      expect([url, await page.locator("img, script, i, u, #x").count(), await page.locator("h1").count()]).toEqual([
        url,
        0,
        1,
      ]);
      const targets = await page
        .locator("a, form")
        .evaluateAll((all) => all.map((own) => own.getAttribute("href") ?? own.getAttribute("action")));
      const home = new URL(`${pleat.origin}/pleat/ui`).pathname;
      expect(targets.filter((target) => !target.startsWith(home) && !target.startsWith("#"))).toEqual([]);
    }
    expect([[...origins], complaints]).toEqual([[new URL(pleat.origin).origin], []]);
  });

  test("the keyboard alone opens a conversation and a marker of its chart, and searches it", async () => {
    const { page, text, loading } = await visit(await withData());
    const tabTo = async (selector) => {
      for (let presses = 0; presses < 20 && (await page.locator(`${selector}:focus`).count()) === 0; presses++)
        await page.keyboard.press("Tab");
    };
    const enter = () => loading(page.keyboard.press("Enter"));
    await tabTo("tbody a");
    await enter();
    await tabTo(".chart a");
    expect(await page.locator(".tip:visible").allTextContents()).toEqual([
      expect.stringMatching(/^Compaction 1\. Turn 2: /),
    ]);
    await enter();
    expect(await page.title()).toMatch(/^Turn 2 · <i>Never/);
    await tabTo("input[type=search]");
    await page.keyboard.type("<SCRIPT>");
    await enter();
    expect(await text()).toContain("4 messages with “<SCRIPT>”");
    expect(await page.locator("mark").first().innerText()).toBe("<script>");
    await tabTo(".messages a");
    await enter();
    expect(await text(".messages")).toMatch(/user\s+#1/);
  });

  test("65 chats with no id have titles and pages, and a search finds a sentence deep in a message", async () => {
    const { pleat } = await start();
    const sentence = "The ferry leaves at the break of dawn";
    const deep = `Notes on the trip. ${filler(150)} ${sentence}. ${filler(2000, 1)}`;
    for (const words of [deep, "请把明天的会议改到周五", ...Array.from({ length: 63 }, (_, n) => `Chat number ${n}`)])
      await pleat.chat([user(words)]);
    const { page, follow, search, text } = await visit(pleat);
    expect(await page.locator("tbody a").allInnerTexts()).toEqual(
      Array.from({ length: 50 }, (_, n) => `Chat number ${62 - n}`),
    );
    await follow("link", "Older");
    expect(await page.locator("tbody a").count()).toBe(15);
    await page.goto(page.url().replace("page=2", "page=3"));
    expect([await page.locator("table").count(), await text()]).toEqual([
      0,
      expect.stringContaining("There is no page 3"),
    ]);

    await follow("link", "All conversations");
    await search("Search conversations", "会议");
    expect(await page.locator(".title, mark").allInnerTexts()).toEqual(["请把明天的会议改到周五", "会议"]);
    await search("Search conversations", '"dawn of break"');
    expect(await text()).toContain("No conversation with");
    await search("Search conversations", sentence);
    for (const again of [false, true]) {
      if (again) await search("Search the transcript", sentence);
      expect(await page.locator("mark").allInnerTexts()).toEqual([sentence]);
      await follow("link", "Read on");
      const { y } = await page.locator("mark").boundingBox();
      expect([await page.locator("mark").allInnerTexts(), y > 0 && y < 720]).toEqual([[sentence], true]);
    }
  });

  test("the transcript has long messages in one piece, readable calls, refusals, files and abandoned branches", async () => {
    const { upstream, pleat } = await start();
    const long = Array.from({ length: 200 }, (_, n) => `${1_000_000 + n}`).join(" ");
    const file = { type: "file", file: { filename: "Q3 report.pdf", file_id: "file-1" } };
    const call = toolRound(
      "call_7",
      "write_file",
      { text: 'print("é")\nexit()', options: { path: "C:\\app" } },
      "Written.",
    );
    const opening = [system("Be kind."), user([{ type: "text", text: long }, file]), ...call];
    upstream.script.reply = () => "The first try.";
    await pleat.chat(opening, ONE);
    upstream.script.reply = () => ({ refusal: "I cannot do that." });
    await pleat.chat(opening, ONE);

    const { page, follow, search, text } = await visit(pleat);
    await follow("link", "1000000");
    expect(await text("tbody tr:last-child")).toContain("abandoned branch");
    await follow("link", "The full transcript");
    expect(await text(".long")).toMatch(/^(?:\d{7} )+…\s+All 1,599 characters$/);
    await page.getByText("All 1,599 characters").click();
    expect(await page.locator(".long pre:visible").allInnerTexts()).toEqual([long]);
    for (const shown of [
      "Be kind.",
      "[file: Q3 report.pdf]",
      'print("é")\nexit()',
      '{"path":"C:\\app"}',
      "result of write_file",
      "I cannot do that.",
    ])
      expect(await text()).toContain(shown);
    await follow("link", "an abandoned branch from here");
    expect(await text(".messages")).toMatch(/abandoned branch\s+the current branch from here\s+The first try\./);
    await search("Search the transcript", "first try");
    expect(await text(".messages")).toContain("abandoned branch");
  });

  test("export downloads the session, and delete asks first, names it, says that it is done, and takes a double click", async () => {
    const pleat = await withData();
    const { page, follow, text } = await visit(pleat);
    await follow("link", "Never");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Export" }).click(),
    ]);
    expect(download.suggestedFilename()).toBe("_b_id_x_chat_b_.jsonl");
    expect(readFileSync(await download.path(), "utf8")).toMatch(/^\{"type":"session"/);
    await follow("link", "Delete");
    expect(await text()).toMatch(/^Delete “<i>Never<\/i> forget[\s\S]*<b id="x">chat<\/b>\s+Tenant\s+provider key/);
    expect((await pleat.get("/pleat/conversations")).json.data).toHaveLength(1);
    await doubleNextPost(page);
    await follow("button", "Delete it");
    expect(await text()).toMatch(/No conversations yet\s+The conversation was deleted\./);
  });

  test("on a phone the list has dates, nothing runs off the side, and the colours follow the system", async () => {
    const pleat = await withData();
    const backgrounds = [];
    for (const colorScheme of ["light", "dark"]) {
      const browsing = await visit(pleat, { colorScheme, viewport: { width: 340, height: 700 } });
      const { page } = browsing;
      expect(await page.locator("tbody time:visible").count()).toBe(1);
      for (const url of await pagesOf(browsing, "x".repeat(200))) {
        await page.goto(url);
        expect([url, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([url, 340]);
      }
      backgrounds.push(await page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor))));
    }
    expect(backgrounds.map((red) => red > 128)).toEqual([true, false]);
  });

  test("with transcripts off, a turn, search and export say so", async () => {
    const { pleat } = await start({ config: () => ({ pleat: { transcripts: false } }) });
    await pleat.chat([user("Unstored words.")], ONE);
    const { page, follow, search, text } = await visit(pleat);
    const why = /pleat\.transcripts (?:is|was) off/;
    await search("Search conversations", "unstored");
    expect(await text()).toMatch(why);
    await search("Search conversations", "one");
    await follow("link", /^one$/);
    await follow("link", "Turn 1");
    expect(await text()).toMatch(why);
    await search("Search the transcript", "unstored");
    expect(await text()).toMatch(why);
    await follow("link", "Export");
    expect([await text(), await page.title()]).toEqual([expect.stringMatching(why), "That did not work · Pleat"]);
  });

  test("a key signs in from a link to its own tenant with a cookie that hides it, until it is revoked; the admin token sees all", async () => {
    const config = (baseUrl) => ({ models: { providers: { main: { baseUrl, apiKey: "sk-provider-0123456789" } } } });
    const { pleat } = await start({ config, env: { PLEAT_ADMIN_TOKEN: ADMIN_TOKEN } });
    const keyOf = async (tenant) => JSON.parse(await pleat.cli(["keys", "create", "--tenant", tenant, "--json"]));
    const [ann, bob] = [await keyOf("ann"), await keyOf("Bob Müller")];
    await pleat.chat([user("Hi, of-ann")], { ...bearer(ann.key), "x-pleat-scope": "a user" });
    await pleat.chat([user("Hi, of-bob")], bearer(bob.key));
    const { page, follow, text } = await visit(pleat);
    const signIn = async (key) => {
      await page.getByLabel("Your Pleat key").fill(key);
      await follow("button", "Sign in");
      return [...new Set((await text()).match(/of-\w+|neither a key/g))];
    };
    const link = `${page.url()}?q=Hi+of`;
    await page.goto(link);
    expect(await signIn("a wrong token")).toEqual(["neither a key"]);
    expect([await signIn(ann.key), page.url()]).toEqual([["of-ann"], link]);
    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Strict", path: new URL(link).pathname });
    expect(Buffer.from(cookie.value, "base64url").toString() + cookie.value).not.toContain(ann.key);

    await follow("link", "of-ann");
    await follow("link", "Turn 1");
    const turn = page.url();
    await pleat.cli(["keys", "revoke", ann.id]);
    await page.reload();
    expect([await signIn(bob.key), await text("header form")]).toEqual([[], expect.stringContaining("Bob Müller")]);
    await follow("button", "Sign out");
    await page.goto(turn);
    expect([await signIn(ADMIN_TOKEN), page.url()]).toEqual([["of-ann"], turn]);
    await follow("link", "Pleat");
    expect(await text("tbody")).toMatch(/of-bob[\s\S]*Bob Müller[\s\S]*of-ann[\s\S]*ann, scope/);
  });
});
