// The command and the environment with which a program is started.
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { apis } from "../../providers/apis.js";
import { launches } from "../clients/index.js";
import { originVia, TICKET_VARIABLE, type Ticket } from "../clients/inside/ticket.js";
import { firstText, type Launch, type Start, type Variables } from "../clients/launch.js";
import { ConfigError } from "../config/error.js";
import { baseUrlOf } from "../config/urls.js";
import { pastOuterRun, variablesOf } from "./addresses.js";
import { readConfig, repositoryAround, type Scratch } from "./files.js";

export interface Invocation {
  command: readonly string[];
  env: Variables;
  notes: readonly string[];
}

/** `at` is the place of the app's name in the command. */
export type App = { launch: Launch; at: number };

const RUNNER = /^(?:npx|pnpx|bunx|uvx|python[\d.]*)$/;
const nameOf = (word = "") => basename(word).replace(/(?:@.*|\.exe|\.js)$/, "");

/** The known app that a command starts, by itself or as in `npx -y NAME` and `python -m NAME`. */
export function appIn(command: readonly string[]): App | undefined {
  const at = RUNNER.test(nameOf(command[0])) ? command.findIndex((word, at) => at > 0 && !word.startsWith("-")) : 0;
  const launch = launches.find(({ programs }) => programs.includes(nameOf(command[at])));
  return launch && { launch, at };
}

export function invocationOf(command: readonly string[], app: App | undefined, ticket: Ticket, scratch: Scratch) {
  const [{ env }, cwd] = [process, process.cwd()];
  const via: Start["via"] = (format, given) => {
    const api = apis.find(({ id }) => id === format) as (typeof apis)[number];
    const fail = (problem: string) => new ConfigError(`A base URL in the program's settings ${problem}.`);
    const address = pastOuterRun(env, api, given);
    return api.clientUrl(originVia(ticket, address && baseUrlOf(api.baseUrl(address), fail)));
  };
  const args = command.slice((app?.at ?? 0) + 1);
  const changes = app?.launch.changes({
    args,
    env,
    cwd,
    home: homedir(),
    project: repositoryAround(cwd) ?? cwd,
    overridden: ticket.overridden,
    chosen: apis.map(({ id }) => id).filter((id) => id in ticket.upstreams),
    read: readConfig,
    write: (name, content) => scratch.write(name, content),
    via,
  });
  const usual = usualVariables(env, cwd, ticket);
  const own = { ...usual.env, ...pastProxies(env), [TICKET_VARIABLE]: JSON.stringify(ticket), ...changes?.env };
  return {
    command: [...command.slice(0, command.length - args.length), ...(changes?.args ?? args)],
    env: changes?.goesRound ? env : { ...env, ...own },
    notes: app ? (changes?.notes ?? []) : usual.notes,
  } satisfies Invocation;
}

/**
 * A variable that only `.env` sets stays unset. If the program reads that file, Pleat's value would hide the address
 * that the key is for. If it does not, the file's address is not the one that its key is for.
 */
function usualVariables(env: Variables, cwd: string, { origin, overridden }: Ticket) {
  const file = overridden ? {} : readConfig(join(cwd, ".env"));
  const [own, notes]: [Variables, string[]] = [{}, []];
  for (const api of apis) {
    const [exported, filed] = [env, file].map((set) => variablesOf(api).filter((name) => firstText(set[name])));
    const [unsure] = exported?.length ? [] : (filed ?? []);
    if (unsure)
      notes.push(`${unsure} is set only in .env, so those calls go round Pleat. Export it, or give --upstream.`);
    else for (const name of [api.variable, ...(exported ?? [])]) own[name] = api.clientUrl(origin);
  }
  return { env: own, notes };
}

/** Programs differ in which of the two spellings they read. */
function pastProxies(env: Variables): Variables {
  const [lower, upper] = [firstText(env.no_proxy, env.NO_PROXY), firstText(env.NO_PROXY, env.no_proxy)];
  const withLoopback = (list: string | undefined) => (list === "*" ? list : `${list ? `${list},` : ""}127.0.0.1`);
  return { no_proxy: withLoopback(lower), NO_PROXY: withLoopback(upper) };
}
