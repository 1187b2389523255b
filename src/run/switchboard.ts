import type { IncomingMessage, ServerResponse } from "node:http";
import type { Logger } from "pino";
import { apis } from "../../providers/apis.js";
import { readVia, type Ticket, TOOLS_PATH } from "../clients/inside/ticket.js";
import type { Launch } from "../clients/launch.js";
import type { Settings } from "../config/settings.js";
import { isThisMachine } from "../config/urls.js";
import { chat } from "../dialects/chat/index.js";
import { ApiError, causeOf, InputError, internalError } from "../errors.js";
import type { Service } from "../listener.js";
import { type Assembled, assemble } from "../pleat.js";
import { namedTenant } from "../tenants.js";
import { requestHeaders } from "../upstream/headers.js";
import type { Tally } from "./tally.js";
import { ToolRoute } from "./tool-route.js";

/** A known app is one person's, whose sign-in token changes every few hours. */
const APP_TENANT = namedTenant("pleat-run");
/** Stored conversations and the dashboard are not reached by a signed address. */
const UPSTREAM_ROUTE = /^\/(?:v1|api)\//;

export interface Deps {
  /** The settings with this address as the upstream of every format. With none, they are the run's own. */
  settingsFor(address?: string): Settings;
  ticket(): Ticket;
  /** That of the app, if Pleat knows it. */
  launch: Pick<Launch, "signIn"> | undefined;
  tally: Tally;
  log: Logger;
}

/**
 * Serves a run. Each address that an app names gets a proxy of its own with no other upstream, so that a key can
 * only go where the app would have sent it.
 */
export class Switchboard implements Service {
  readonly #byAddress = new Map<string, Promise<Assembled>>();
  readonly #tools: ToolRoute;

  private constructor(
    private readonly deps: Deps,
    private readonly main: Assembled,
  ) {
    this.#tools = new ToolRoute(() => deps.ticket().tools, { lookups: main.lookups, tenant: APP_TENANT }, deps.log);
  }

  static async open(deps: Deps): Promise<Switchboard> {
    return new Switchboard(deps, deps.tally.follow(await assemble(deps.settingsFor(), deps.log)));
  }

  get tally(): Tally {
    return this.deps.tally;
  }

  readonly listener = async (incoming: IncomingMessage, outgoing: ServerResponse) => {
    try {
      if (incoming.url === TOOLS_PATH) return await this.#tools.listener(incoming, outgoing);
      const ticket = this.deps.ticket();
      const via = readVia(ticket, ticket.origin + incoming.url);
      // Vercel's SDK expects the version in ANTHROPIC_BASE_URL, where Anthropic's own adds it.
      const url = (via?.rest ?? incoming.url ?? "").replace(/^(?=\/messages\b)/, "/v1");
      const signed = via && UPSTREAM_ROUTE.test(new URL(ticket.origin + url).pathname);
      if (signed || !via) incoming.url = url;
      this.deps.tally.request(incoming, outgoing);
      const proxy = signed ? await this.#proxyFor(this.#destination(via.address, incoming)) : this.main;
      await proxy.listener(incoming, outgoing);
    } catch (error) {
      this.deps.log.error({ cause: causeOf(error) }, "no proxy for an address");
      const known =
        error instanceof InputError ? new ApiError(400, "invalid_upstream", error.message) : internalError();
      if (!outgoing.headersSent) outgoing.writeHead(known.status, { "content-type": "application/json" });
      outgoing.end(JSON.stringify(chat.errorBody(known)));
    }
  };

  drain(): void {
    this.main.drain();
  }

  async idle(): Promise<void> {
    await Promise.all((await this.#all()).map((proxy) => proxy.idle()));
  }

  async close(): Promise<void> {
    await Promise.all((await this.#all()).map((proxy) => proxy.close()));
  }

  /** The address for a call, or "" for the run's own upstreams. `--upstream` gets no key that is another host's. */
  #destination(named: string, { headers }: IncomingMessage): string {
    const { launch, ticket, tally } = this.deps;
    const signIn = launch?.signIn;
    const signedIn = named === "" && signIn && signIn.header in headers;
    const address = signedIn ? signIn.address : named;
    const { overridden, upstreams } = ticket();
    if (!overridden || address === "") return address;
    const { host, origin } = new URL(address);
    const replaced = [...Object.values(upstreams), ...apis.flatMap(({ usual }) => usual.baseUrl ?? [])];
    if (isThisMachine(origin) || replaced.some((url) => new URL(url).host === host)) return "";
    const harmless = requestHeaders(headers, false);
    const secret = Object.keys(requestHeaders(headers, true)).filter((name) => !(name in harmless));
    for (const name of secret) delete headers[name];
    if (secret.length > 0) tally.keysWithheld.add(host);
    return "";
  }

  #proxyFor(address: string): Promise<Assembled> {
    const { settingsFor, launch, tally, log } = this.deps;
    const start = async () =>
      this.#tools.follow(tally.follow(await assemble(settingsFor(address || undefined), log, launch && APP_TENANT)));
    const proxy = this.#byAddress.get(address) ?? start();
    this.#byAddress.set(address, proxy);
    proxy.catch(() => this.#byAddress.delete(address));
    return proxy;
  }

  async #all(): Promise<Assembled[]> {
    const started = await Promise.allSettled(this.#byAddress.values());
    return [this.main, ...started.flatMap((one) => (one.status === "fulfilled" ? [one.value] : []))];
  }
}
