import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError, whyUnreadable } from "../errors.js";
import { shortHash } from "../history/identity.js";
import { asObject, parseJson } from "../json/values.js";

/** The responses that one run has paid for, each under a hash of its request, so that no other request can get it. */
export class Journal {
  readonly path: string;
  readonly #responses = new Map<unknown, unknown>();

  /** `run` is all that tells this run from another. */
  constructor(dataDir: string, run: unknown) {
    this.path = join(dataDir, "replay", `${shortHash(JSON.stringify(run))}.jsonl`);
    this.#append("");
    // A line that a crash cut short does not parse, and its call is made again.
    for (const line of readFileSync(this.path, "utf8").split("\n")) {
      const { key, response } = asObject(parseJson(line));
      this.#responses.set(key, response);
    }
  }

  find(request: string): unknown {
    return this.#responses.get(shortHash(request));
  }

  keep(request: string, response: unknown): void {
    const key = shortHash(request);
    this.#append(`\n${JSON.stringify({ key, response })}`);
    this.#responses.set(key, response);
  }

  #append(text: string): void {
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      appendFileSync(this.path, text, { mode: 0o600 });
    } catch (error) {
      const why = whyUnreadable(error);
      throw new InputError(`Cannot keep finished calls in ${this.path}: ${why}. Set PLEAT_DATA_DIR to another folder.`);
    }
  }
}
