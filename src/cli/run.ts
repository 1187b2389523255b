import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { apis } from "../../providers/apis.js";
import { type Ticket, TOOLS_PATH } from "../clients/inside/ticket.js";
import { loadSettings } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { type EarlyListener, listenEarly } from "../early.js";
import { inheritedFrom } from "../run/addresses.js";
import { Scratch } from "../run/files.js";
import { type App, appIn, invocationOf } from "../run/invocation.js";
import { type Ending, endAs, onSignals, runProgram } from "../run/program.js";
import type { Switchboard } from "../run/switchboard.js";
import type { Options } from "./options.js";
import { closingLines } from "./run-report.js";
import { printable } from "./table.js";

/** How long a summary in flight gets once the program has ended. It has been paid for, and a resumed chat can use it. */
const GRACE_MS = 10_000;
const PATIENCE_MS = 1000;
/** The user may have a server named `pleat`, for a Pleat that keeps running. */
const TOOL_SERVER = "pleat_run";

const newSecret = () => randomBytes(32).toString("base64url");

/** On standard error, so that the program's output can be piped. */
const say = (line: string) => console.error(`pleat: ${printable(line)}`);

export async function run(command: readonly string[], { mcp, ...flags }: Options & { mcp: boolean }): Promise<void> {
  const app = appIn(command);
  const settings = settingsOf(flags, app);
  const logPath = join(settings.dataDir, "run.log");
  // The terminal may be gone before the last lines.
  process.stderr.on("error", () => {});

  const scratch = new Scratch();
  const settingsFor = (address?: string) => (address ? settingsOf(flags, app, address) : settings);
  const server = await listenEarly(settings, async (): Promise<Switchboard> => {
    const { openSwitchboard } = await import("./run-proxy.js");
    return openSwitchboard({ settingsFor, ticket: () => ticket, launch: app?.launch }, logPath);
  });
  const ticket: Ticket = ticketFor(server.origin, settings, flags, mcp && app !== undefined);
  process.on("exit", () => scratch.remove());

  let ending: Ending;
  try {
    const invocation = invocationOf(command, app, ticket, scratch);
    if (settings.file && flags.config === undefined) say(`Using ${settings.file}.`);
    invocation.notes.forEach(say);
    // The proxy loads while the program starts, and holds its first calls.
    const failed = new AbortController();
    server.load().catch(() => failed.abort());
    ending = await runProgram(invocation, failed.signal);
  } finally {
    scratch.remove();
    await finish(server);
  }
  const { tally } = await server.load();
  if (ending.problem) say(ending.problem);
  else (await closingLines(tally, settings, flags, logPath)).forEach(say);
  await new Promise((flushed) => process.stderr.write("", flushed));
  endAs(ending);
}

/** With an `address`, that is the upstream of every format. */
function settingsOf(flags: Options, app: App | undefined, address?: string): Settings {
  const everywhere = apis.map(({ id }) => [id, { value: address, source: "The provider's base URL" }]);
  const inherited = address ? Object.fromEntries(everywhere) : inheritedFrom(process.env);
  const settings = loadSettings({ flags: { ...flags, host: "127.0.0.1", port: 0 }, inherited });
  const most = app?.launch.mostTokens;
  return most ? { ...settings, contextTokens: Math.min(most, settings.contextTokens ?? most) } : settings;
}

function ticketFor(
  origin: string,
  { routes, storage, features }: Settings,
  flags: Options,
  wantsTools: boolean,
): Ticket {
  const chosen = apis.filter(({ id }) => !routes.assumed.includes(id));
  const upstreams = Object.fromEntries(chosen.map(({ id }) => [id, routes.homes[id].baseUrl]));
  const headers = { Authorization: `Bearer ${newSecret()}` };
  const hasTools = wantsTools && storage.transcripts && !features.observeOnly;
  const tools = hasTools ? { name: TOOL_SERVER, url: origin + TOOLS_PATH, headers } : undefined;
  return { origin, secret: newSecret(), overridden: flags.upstream !== undefined, upstreams, tools };
}

/** A signal cuts the wait short. */
async function finish(server: EarlyListener<Switchboard>): Promise<void> {
  const impatience = new AbortController();
  const release = onSignals(() => impatience.abort());
  const service = await server.load().catch(() => undefined);
  if (service) {
    const notice = setTimeout(say, PATIENCE_MS, `Waiting up to ${GRACE_MS / 1000} s for a summary. Ctrl-C skips it.`);
    void service.idle().then(() => clearTimeout(notice));
  }
  await server.close(GRACE_MS, impatience.signal);
  release();
}
