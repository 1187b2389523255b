import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { causeOf } from "../errors.js";
import type { Invocation } from "./invocation.js";

/** How a program ended. It has a `problem` where it never started. */
export type Ending = { code: number; signal?: NodeJS.Signals; problem?: string };

const FROM_KEYBOARD = ["SIGINT", "SIGQUIT"] as const;
const SIGNALS = [...FROM_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"] as const;

/** Keeps signals from ending Pleat, until the function that it returns is called. */
export function onSignals(handle: (signal: NodeJS.Signals) => void): () => void {
  for (const signal of SIGNALS) process.on(signal, handle);
  return () => {
    for (const signal of SIGNALS) process.off(signal, handle);
  };
}

/** Runs a program on Pleat's own terminal and in its process group, with no shell. `stop` ends it. */
export async function runProgram(
  { command: [program = "", ...args], env }: Invocation,
  stop: AbortSignal,
): Promise<Ending> {
  // A terminal sends these to the whole group, and many programs take a second Ctrl-C as the order to quit.
  const delivered: readonly string[] = [0, 1, 2].some(isatty) ? FROM_KEYBOARD : [];
  let child: ChildProcess | undefined;
  const release = onSignals((signal) => delivered.includes(signal) || child?.kill(signal));
  stop.addEventListener("abort", () => child?.kill());
  try {
    child = spawn(program, args, { env, stdio: "inherit" });
    const [code, signal] = (await once(child, "exit")) as [number, NodeJS.Signals | null];
    return signal ? { code: 128 + constants.signals[signal], signal } : { code };
  } catch (error) {
    const cause = causeOf(error);
    if (cause === "ENOENT" || program === "")
      return { code: 127, problem: `Cannot run "${program}": there is no such program. Is it installed, and on PATH?` };
    return { code: 126, problem: `Cannot run "${program}": ${cause === "EACCES" ? "it is not executable" : cause}.` };
  } finally {
    release();
  }
}

/** Ends Pleat as the program ended, since a shell stops a loop only for a death by SIGINT. */
export function endAs({ code, signal }: Ending): never {
  // Node gives a signal its default action once its last listener has gone, also one that it ignores by itself.
  if (signal && signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
  if (signal) process.kill(process.pid, signal);
  process.exit(code);
}
