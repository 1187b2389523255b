import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { apis } from "../../providers/apis.js";
import { type Ticket, TOOLS_PATH } from "../clients/inside/ticket.js";
import { loadSettings } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { causeOf } from "../errors.js";
import { inheritedFrom } from "../run/addresses.js";
import { Scratch } from "../run/files.js";
import { type App, appIn, invocationOf } from "../run/invocation.js";
import { type Ending, endAs, onSignals, runProgram } from "../run/program.js";
import { Switchboard } from "../run/switchboard.js";
import { Tally } from "../run/tally.js";
import { type Listener, listenWith, type Service } from "../server.js";
import { createLog } from "../telemetry/log.js";
import { logFile } from "../telemetry/log-file.js";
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
  const log = createLog(settings.logLevel, logFile(logPath)).child({ pid: process.pid });
  // The terminal may be gone before the last lines, and a promise that a plugin drops must not end the session.
  process.stderr.on("error", () => {});
  process.on("unhandledRejection", (error) => log.error({ cause: causeOf(error) }, "unhandled rejection"));

  const [tally, scratch] = [new Tally(), new Scratch()];
  const settingsFor = (address?: string) => (address ? settingsOf(flags, app, address) : settings);
  const deps = { settingsFor, ticket: () => ticket, launch: app?.launch, tally, log };
  const switchboard = await Switchboard.open(deps);
  const server = await listenWith(settings, switchboard);
  const ticket: Ticket = ticketFor(server.origin, settings, flags, mcp && app !== undefined);
  process.on("exit", () => scratch.remove());

  let ending: Ending;
  try {
    const invocation = invocationOf(command, app, ticket, scratch);
    if (settings.file && flags.config === undefined) say(`Using ${settings.file}.`);
    invocation.notes.forEach(say);
    ending = await runProgram(invocation);
  } finally {
    scratch.remove();
    await finish(server, switchboard);
  }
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
async function finish(server: Listener, service: Service): Promise<void> {
  const impatience = new AbortController();
  const release = onSignals(() => impatience.abort());
  const notice = setTimeout(say, PATIENCE_MS, `Waiting up to ${GRACE_MS / 1000} s for a summary. Ctrl-C skips it.`);
  void service.idle().then(() => clearTimeout(notice));
  await server.close(GRACE_MS, impatience.signal);
  release();
}
