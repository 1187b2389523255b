import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { tempFolder } from "../support/pleat.js";
import { pages, tool } from "./conversation.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const PYTHON = here(".cache/venv/bin/python");

/** The app gets none of this process's keys or proxies, and no SDK may report anywhere. */
export function runApp(app: string, { origin, url: baseURL }, { apiKey = "sk-test", ...plan }) {
  if (!existsSync(PYTHON) || !existsSync(here("node_modules"))) throw new Error("Run test/clients/install first.");
  const env = {
    PATH: process.env.PATH,
    HOME: tempFolder(),
    OPENAI_BASE_URL: baseURL,
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: apiKey,
    OLLAMA_HOST: origin,
    OLLAMA_API_KEY: apiKey,
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    LANGSMITH_TRACING: "false",
    LANGCHAIN_TRACING_V2: "false",
    OTEL_SDK_DISABLED: "true",
    DO_NOT_TRACK: "1",
  };
  const running = promisify(execFile)(app.endsWith(".py") ? PYTHON : process.execPath, [here(`apps/${app}`)], { env });
  onTestFinished(() => running.child.kill());
  running.child.stdin.end(
    JSON.stringify({ origin, baseURL, apiKey, model: "gpt-5", instructions: "Be brief.", tool, pages, ...plan }),
  );
  return running;
}
