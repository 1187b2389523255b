import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { ApiError, storeUnavailable } from "../errors.js";
import { tenantShown } from "../tenants.js";
import type { Deps, Env } from "./context.js";
import { Seal, type Session } from "./seal.js";

/** Who looks at the dashboard. Without an `account` they see every tenant's conversations. */
export interface Viewer {
  account: string | undefined;
  name: string | undefined;
}

const COOKIE = "pleat";
const LIFE_SECONDS = 12 * 3600;
const NOT_ENDED =
  "This browser is signed out, but Pleat's store did not record that. A copy of its cookie may still work for up to 12 hours.";

/** The dashboard's login. Each request is checked, so a revocation or a sign-out ends a visit at once. */
export class Viewers {
  constructor(private readonly deps: Deps) {}

  /** `undefined` where a login is needed. */
  async of<E extends Env>(c: Context<E>): Promise<Viewer | undefined> {
    if (await this.#isPersonal(c)) return { account: undefined, name: undefined };
    const { access, archive } = this.deps;
    const session = this.#sessionOf(c);
    const live = session && !(await archive.isSignedOut(session.id));
    return this.#showing(c, live ? session.credential : access.credentialIn(c.env.incoming.headers));
  }

  /** Says whether the credential is good. */
  async signIn<E extends Env>(c: Context<E>, credential: string, path: string): Promise<boolean> {
    if (!(await this.#showing(c, credential))) return false;
    const secure = c.req.url.startsWith("https:") || c.req.header("x-forwarded-proto") === "https";
    const sealed = this.#seal().close(credential, LIFE_SECONDS * 1000);
    setCookie(c, COOKIE, sealed, { path, secure, httpOnly: true, sameSite: "Strict", maxAge: LIFE_SECONDS });
    return true;
  }

  /** Ends the session for every copy of its cookie. The browser drops its own even where that fails. */
  async signOut(c: Context, path: string): Promise<void> {
    deleteCookie(c, COOKIE, { path });
    try {
      const session = this.#sessionOf(c);
      if (session) await this.deps.archive.signOut({ id: session.id, expiresAt: session.expiresAt });
    } catch {
      throw storeUnavailable(NOT_ENDED);
    }
  }

  #sessionOf(c: Context): Session | undefined {
    const cookie = getCookie(c, COOKIE);
    return cookie ? this.#seal().open(cookie) : undefined;
  }

  #seal(): Seal {
    const { secret } = this.deps.archive;
    if (secret === undefined) throw storeUnavailable();
    return new Seal(secret);
  }

  /** One person's own machine: on loopback, behind no gateway, and with no token or key set up. */
  async #isPersonal<E extends Env>(c: Context<E>): Promise<boolean> {
    const { settings, access, archive } = this.deps;
    const { adminToken, tenantHeader, requireKey } = settings.access;
    const relayed = c.req.header("x-forwarded-for") ?? c.req.header("forwarded");
    if (adminToken || tenantHeader || requireKey || relayed || access.exposed(c.env.incoming)) return false;
    return (await archive.listKeys()).length === 0;
  }

  async #showing<E extends Env>(c: Context<E>, credential: string): Promise<Viewer | undefined> {
    if (credential === "") return undefined;
    const { access, archive } = this.deps;
    const caller = await access.identify(c.env.incoming, credential).catch((error: unknown) => {
      if (error instanceof ApiError && error.status === 401) return undefined;
      throw error;
    });
    if (!caller?.trusted) return undefined;
    if (caller.admin) return { account: undefined, name: "admin" };
    const { account, bringsKey } = caller;
    // Any text passes for a provider's key, so one with no conversations here is taken for a typing error.
    if (bringsKey && (await archive.list({ account, limit: 1 })).length === 0) return undefined;
    return { account, name: tenantShown(account) };
  }
}
