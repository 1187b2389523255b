import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { framesIn } from "../test/support/client.js";
import { assistant, seeded, system, toolRound, user } from "../test/support/histories.js";
import { newText } from "./load.js";

const REGULAR_TENANTS = 200;
const PATIENCE_MS = 60_000;
const random = seeded(3);
const sometimes = (share: number) => random() < share;
/** Most are near `least`, and a few near `most`. */
const between = (least: number, most: number) => Math.round(least * (most / least) ** random());
const picture = () => `data:image/png;base64,${randomBytes(between(20_000, 300_000)).toString("base64")}`;
let chats = 0;

const CHAT = {
  path: "/v1/chat/completions",
  listKey: "messages",
  image: () => user([{ type: "image_url", image_url: { url: picture() } }]),
  toolRound: (id: string, output: string) => toolRound(id, "read", { path: `src/${id}.ts` }, output),
  plainReply: (body) => [body.choices[0].message],
  streamedReply: (text: string) =>
    text.endsWith("data: [DONE]\n\n") &&
    framesIn(text).every(({ choices }) => choices) && [
      assistant(
        framesIn(text)
          .map(({ choices }) => choices[0]?.delta.content ?? "")
          .join(""),
      ),
    ],
};

const RESPONSES = {
  path: "/v1/responses",
  listKey: "input",
  image: () => user([{ type: "input_image", image_url: picture() }]),
  toolRound: (id: string, output: string) => [
    { type: "function_call", call_id: id, name: "read", arguments: JSON.stringify({ path: `src/${id}.ts` }) },
    { type: "function_call_output", call_id: id, output },
  ],
  plainReply: (body) => body.output,
  streamedReply: (text: string) => framesIn(text).find(({ type }) => type === "response.completed")?.response.output,
};

/** One conversation of the soak, whose kind is drawn by lot. It tells `count` what happens, and throws on a failure. */
export class Chat {
  readonly #number = ++chats;
  readonly #dialect = sometimes(0.3) ? RESPONSES : CHAT;
  readonly #streams = sometimes(0.6);
  readonly #stored = sometimes(0.1);
  readonly #history = [system("You are a careful engineer.")];
  readonly #headers = {
    "content-type": "application/json",
    authorization: `Bearer ${sometimes(0.2) ? `new-${this.#number}` : Math.floor(random() * REGULAR_TENANTS)}`,
    ...((this.#stored || sometimes(0.4)) && { "x-conversation-id": `soak-${this.#number}` }),
    ...(this.#stored && { "x-pleat-history": "stored" }),
  };
  #id: string | undefined;

  constructor(
    private readonly pool,
    private readonly count: (event: string) => void,
  ) {}

  async run(isOver: () => boolean) {
    this.count("new chats");
    // It comes from elsewhere, often too long to send as it is.
    const brought = sometimes(0.15) ? between(10, 200) : 0;
    for (let made = 0; made < brought; made++) this.#history.push(user(newText(400)), assistant(newText(1200)));
    for (let turns = between(1, 60); turns > 0 && !isOver(); turns--) {
      const added = this.#nextMessages();
      if (sometimes(0.04)) await this.#abandon(added);
      await this.#say(added);
      await sleep(between(20, 500));
    }
    if (this.#id && sometimes(0.15)) await this.#erase();
  }

  #nextMessages() {
    const asked = user(newText(between(40, 2000)));
    if (sometimes(0.02)) return [this.#dialect.image(), asked];
    if (sometimes(0.6)) return [asked];
    return [asked, ...this.#dialect.toolRound(`call_${this.#history.length}`, newText(between(500, 20_000)))];
  }

  async #post(added, signal: AbortSignal) {
    const { path, listKey } = this.#dialect;
    const items = this.#stored && this.#id ? added : [...this.#history, ...added];
    const body = JSON.stringify({ model: this.#streams ? "slow-20" : "m", stream: this.#streams, [listKey]: items });
    const response = await this.pool.request({ method: "POST", path, headers: this.#headers, body, signal });
    return { status: response.statusCode, headers: response.headers, text: await response.body.text() };
  }

  async #say(added) {
    const { status, headers, text } = await this.#post(added, AbortSignal.timeout(PATIENCE_MS));
    if (status !== 200) throw new Error(`A turn got ${status}: ${text}`);
    const reply = this.#streams ? this.#dialect.streamedReply(text) : this.#dialect.plainReply(JSON.parse(text));
    if (!reply?.length) throw new Error(`A turn ended without its reply: ${text.slice(-300)}`);
    this.#history.push(...added, ...reply);
    this.#id = headers["x-conversation-id"];
    this.count("turns");
    if (Number(headers["x-pleat-compactions"]) > 0) this.count("folded turns");
  }

  /** Leaves during the upload, the wait for a summary or the reply. */
  async #abandon(added) {
    const signal = AbortSignal.timeout(between(1, 200));
    try {
      const { status, text } = await this.#post(added, signal);
      if (status !== 200) throw new Error(`A turn got ${status}: ${text}`);
    } catch (error) {
      if (!signal.aborted) throw error;
      this.count("clients that left");
    }
  }

  async #erase() {
    const [path, { authorization }] = [`/pleat/conversations/${this.#id}`, this.#headers];
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const { statusCode, body } = await this.pool.request({
      method: "DELETE",
      path,
      headers: { authorization },
      signal,
    });
    const text = await body.text();
    if (statusCode !== 200) throw new Error(`An erasure got ${statusCode}: ${text}`);
    this.count("erasures");
  }
}
