import { chat } from "../dialects/chat/index.js";
import { type Content, countedText, sizeOf, textContent } from "../history/message.js";
import { listBytes, memberBytes } from "../json/bytes.js";
import { parseJson } from "../json/values.js";
import { count } from "../tokens/counter.js";

/** A message, or the tool definitions, as a model's prompt holds it. */
export interface Part {
  json: string;
  /** The same, encoded once for all the requests that hold it. */
  bytes: Buffer;
  role: Content["role"];
  text: string;
  tokens: number;
}

export const tokensOf = (parts: readonly Part[]) => parts.reduce((sum, { tokens }) => sum + tokens, 0);

/** Measures prompts, reading each distinct message once. */
export class Meter {
  readonly #parts = new Map<string, Part>();

  async parts(items: readonly string[]): Promise<Part[]> {
    const fresh = [...new Set(items)].filter((json) => !this.#parts.has(json));
    const contents = fresh.map((json) => ({ json, ...(chat.content(parseJson(json)) ?? textContent("system", json)) }));
    const counts = await count(contents.map(countedText));
    for (const [at, content] of contents.entries()) {
      const { json, role } = content;
      const [bytes, tokens] = [Buffer.from(json), sizeOf(content, counts[at] ?? 0)];
      this.#parts.set(json, { json, bytes, role, text: countedText(content), tokens });
    }
    return items.flatMap((json) => this.#parts.get(json) ?? []);
  }

  /** The prompt of a Chat Completions request. */
  prompt(body: Buffer): Promise<Part[]> {
    const items = [memberBytes(body, "tools") ?? [], listBytes(body, "messages") ?? []].flat();
    return this.parts(items.map(String));
  }
}
