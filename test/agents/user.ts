// A user's machine: a home with an app's config, a project, and `pleat run` to start the app with.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { tempFolder } from "../support/pleat.js";
import { createProject, writeFiles } from "./project.js";

export const installed = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Nothing listens there, so a call arrives only if Pleat has found the address in the app's own config. */
const NOWHERE = "http://127.0.0.1:1/v1";

/** `setUp` gives the variables and the files in the home, for the project's folder. */
export function userOf(app, setUp) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses.some(({ internal }) => !internal)))
    throw new Error("The apps must not reach a network. Use `npm run test:agents`.");

  const root = tempFolder();
  const [home, cwd, temp, recording] = ["home", "tallybook", "tmp", "recording"].map((name) => join(root, name));
  for (const folder of [home, temp]) mkdirSync(folder);
  writeFileSync(recording, "");
  const { files = {}, env: own } = setUp(cwd);
  const PATH = `${installed(`.cache/${app.node ?? "node22"}/bin`)}:/usr/local/bin:/usr/bin:/bin`;
  const usual = { PATH, HOME: home, TMPDIR: temp, LANG: "C.UTF-8", DO_NOT_TRACK: "1" };
  const env = { ...usual, PLEAT_UPSTREAM: NOWHERE, RECORDING: recording, ...app.quiet, ...own };
  writeFiles(home, files);
  createProject(cwd, env, app);
  const contentOf = (path: string) => readFileSync(join(home, path), "utf8");
  const before = Object.keys(files).map((path) => [path, contentOf(path)]);

  return {
    cwd,
    dataDir: join(home, ".pleat"),
    exchanges: () => readFileSync(recording, "utf8").split("\n").slice(0, -1).map(JSON.parse),
    /** The user's files that differ from how they were, and those that Pleat has left behind. */
    traces: () => [
      ...before.flatMap(([path, content]) => (contentOf(path) === content ? [] : [path])),
      ...readdirSync(temp).filter((name) => name.startsWith("pleat")),
    ],
    /** Gives the lines that Pleat printed. */
    async run(flags: string[], command: string[], typed: string) {
      if (!existsSync(command[0])) throw new Error(`${command[0]} is missing. Run test/agents/install first.`);
      const pleat = ["--import", installed("recorder.mjs"), installed("../../dist/src/cli/main.js")];
      const options = { cwd, env, maxBuffer: 2 ** 26, timeout: 240_000 };
      const running = promisify(execFile)(process.execPath, [...pleat, "run", ...flags, ...command], options);
      onTestFinished(() => running.child.kill());
      running.child.stdin.end(app.readsStdin ? typed : "");
      const { stderr } = await running.catch((error) => {
        throw new Error(`${error.message.slice(-2000)}\n${error.stdout?.slice(-2000)}`);
      });
      return stderr.match(/(?<=pleat: ).*/g) ?? [];
    },
  };
}
