// The command and the environment with which a program is started.
import { homedir } from "node:os";
import { basename, relative } from "node:path";
import { apis } from "../../providers/apis.js";
import { launches } from "../clients/index.js";
import { originVia, TICKET_VARIABLE, type Ticket } from "../clients/inside/ticket.js";
import { type Changes, firstText, goesRound, type Launch, type Start, type Variables } from "../clients/launch.js";
import { ConfigError } from "../config/error.js";
import { baseUrlOf } from "../config/urls.js";
import { InputError } from "../errors.js";
import { pastOuterRun } from "./addresses.js";
import { envFilesNear, readConfig, repositoryAround, type Scratch } from "./files.js";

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
    const fail = (problem: string) =>
      new ConfigError(`A base URL for ${format} in the program's settings or variables ${problem}.`);
    const address = pastOuterRun(env, api, given);
    return api.clientUrl(originVia(ticket, address && baseUrlOf(api.baseUrl(address), fail)));
  };
  const args = command.slice((app?.at ?? 0) + 1);
  const changes = changesFor(app, {
    args,
    env,
    cwd,
    home: homedir(),
    project: repositoryAround(cwd) ?? cwd,
    overridden: ticket.overridden,
    chosen: apis.map(({ id }) => id).filter((id) => id in ticket.upstreams),
    tools: ticket.tools,
    read: readConfig,
    write: (name, content) => scratch.write(name, content),
    via,
  });
  const usual = usualVariables(env, ticket, via, app !== undefined, ticket.overridden ? [] : envFilesNear(cwd, args));
  const own = { ...usual.env, ...pastProxies(env), [TICKET_VARIABLE]: JSON.stringify(ticket), ...changes?.env };
  return {
    command: [...command.slice(0, command.length - args.length), ...(changes?.args ?? args)],
    env: changes?.goesRound ? env : { ...env, ...own },
    notes: app ? (changes?.notes ?? []) : usual.notes,
  } satisfies Invocation;
}

/** Settings that Pleat cannot read are the app's to judge. With `--upstream`, its calls must not go anywhere else. */
function changesFor(app: App | undefined, start: Start): Changes | undefined {
  try {
    return app?.launch.changes(start);
  } catch (error) {
    if (!(error instanceof InputError) || start.overridden) throw error;
    return goesRound(app?.launch.programs[0] ?? "", error.message.replace(/\.$/, ""));
  }
}

/** Pleat's value must not hide an address that a key is for, so where that is in doubt the variable stays unset. */
function usualVariables(
  env: Variables,
  { origin, overridden }: Ticket,
  via: Start["via"],
  isApp: boolean,
  envFiles: string[],
) {
  const files = envFiles.map((path) => ({ path: relative("", path), set: readConfig(path, "env") }));
  const [own, notes]: [Variables, string[]] = [{}, []];
  for (const { id, variable, clientUrl } of apis) {
    // LiteLLM and LangChain read this one. They let OPENAI_BASE_URL go before it.
    const other = `${id.toUpperCase()}_API_BASE`;
    const address = firstText(env[other]);
    if (address) own[other] = via(id, address);
    const [filed] = files.flatMap(({ path, set }) =>
      [variable, other].flatMap((name) => (firstText(set[name]) ? `${name} is set only in ${path}` : [])),
    );
    if (firstText(env[variable]) || overridden) own[variable] = clientUrl(origin);
    else if (address && id === "openai") own[variable] = isApp ? undefined : own[other];
    // There is no telling whether the program reads that file.
    else if (filed) notes.push(`${filed}, so those calls go round Pleat. Export it, or give --upstream.`);
    else own[variable] = clientUrl(origin);
  }
  return { env: own, notes };
}

/** Programs differ in which of the two spellings they read. */
function pastProxies(env: Variables): Variables {
  const [lower, upper] = [firstText(env.no_proxy, env.NO_PROXY), firstText(env.NO_PROXY, env.no_proxy)];
  const withLoopback = (list: string | undefined) => (list === "*" ? list : `${list ? `${list},` : ""}127.0.0.1`);
  return { no_proxy: withLoopback(lower), NO_PROXY: withLoopback(upper) };
}
