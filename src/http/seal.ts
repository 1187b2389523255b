import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto";

const [NONCE, TAG] = [12, 16];

/** One sign-in. Its id is its seal's nonce, which cannot be changed without breaking the seal. */
export interface Session {
  id: string;
  expiresAt: number;
  credential: string;
}

/** Hides a credential in a cookie, which a browser also sends to every other port of the same host. */
export class Seal {
  readonly #key: Buffer;

  constructor(secret: string) {
    this.#key = hash("sha256", `cookie ${secret}`, "buffer");
  }

  close(credential: string, lifeMs: number): string {
    const nonce = randomBytes(NONCE);
    const cipher = createCipheriv("aes-256-gcm", this.#key, nonce);
    const hidden = Buffer.concat([cipher.update(`${Date.now() + lifeMs} ${credential}`), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), hidden]).toString("base64url");
  }

  /** `undefined` for one that is forged or has expired. */
  open(sealed: string): Session | undefined {
    const bytes = Buffer.from(sealed, "base64url");
    try {
      const cipher = createDecipheriv("aes-256-gcm", this.#key, bytes.subarray(0, NONCE), { authTagLength: TAG });
      cipher.setAuthTag(bytes.subarray(NONCE, NONCE + TAG));
      const text = Buffer.concat([cipher.update(bytes.subarray(NONCE + TAG)), cipher.final()]).toString();
      const [id, expiresAt] = [bytes.toString("base64url", 0, NONCE), Number.parseInt(text, 10)];
      return expiresAt > Date.now() ? { id, expiresAt, credential: text.slice(text.indexOf(" ") + 1) } : undefined;
    } catch {
      return undefined;
    }
  }
}
