// The ways in which Pleat is deployed, and a browser to visit them.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { chromium } from "playwright-core";
import { afterAll, beforeEach, onTestFinished } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { mountable } from "../../src/http/mount.js";
import { assemble } from "../../src/pleat.js";
import { createLog } from "../../src/telemetry/log.js";
import { useCluster } from "../postgres/cluster.js";
import { clientOf } from "../support/client.js";
import { programNamed } from "../support/machine.js";
import { runCli, startPleat, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

async function serve(listener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function alone(options) {
  const pleat = await startPleat(options);
  return { ...pleat, store: ["--data-dir", pleat.dataDir] };
}

/** Each request goes to the other replica. */
async function replicated(options, databaseUrl) {
  const pleats = [
    await startPleat({ ...options, flags: { databaseUrl } }),
    await startPleat({ ...options, flags: { databaseUrl } }),
  ];
  let served = 0;
  const origin = await serve((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const onward = request(pleats[served++ % 2].origin + url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  const idle = () => Promise.all(pleats.map((pleat) => pleat.idle()));
  return { ...clientOf(origin), idle, store: ["--database-url", databaseUrl] };
}

async function mounted({ upstream, window, config = {}, env = {} }) {
  const dataDir = tempFolder();
  const flags = { upstream: upstream.url, contextWindow: window, dataDir };
  const { app, idle, close } = await assemble(loadSettings({ cwd: dataDir, env, config, flags }), createLog("silent"));
  onTestFinished(close);
  const origin = await serve(
    getRequestListener(new Hono().route("/team/llm", mountable(app)).fetch, { overrideGlobalObjects: false }),
  );
  return { ...clientOf(`${origin}/team/llm`), idle, store: ["--data-dir", dataDir] };
}

export const SITES = ["SQLite", "PostgreSQL with two replicas", "a mount prefix"];

/** For use in a `describe`. Gives a function that starts an upstream and a Pleat of that kind. */
export function useSite(name: string) {
  const cluster = name === SITES[1] && useCluster();
  return async ({ window = 16_000, script = {}, config = (_url) => ({}), env = {} } = {}) => {
    const upstream = await startUpstream({ window, ...script });
    const options = { upstream, window, config: config(upstream.url), env };
    const site = await (cluster
      ? replicated(options, cluster.newDatabase())
      : name === SITES[0]
        ? alone(options)
        : mounted(options));
    const cli = async (args, input = "") => (await runCli([...args, ...site.store], { input })).stdout;
    return { upstream, pleat: { ...site, cli } };
  };
}

/** Gives a function that opens the dashboard in a fresh profile. */
export async function useBrowser() {
  const executablePath = programNamed("chromium", "chromium-browser", "google-chrome");
  const browser =
    executablePath && (await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] }));
  beforeEach(({ skip }) => skip(!browser, "Chromium is not on PATH"));
  afterAll(() => browser?.close());

  return async (pleat, options = {}) => {
    const page = await (await browser.newContext(options)).newPage();
    onTestFinished(() => page.context().close());
    const [origins, complaints] = [new Set(), []];
    page.on("request", (own) => origins.add(new URL(own.url()).origin));
    page.on("console", (message) => complaints.push(message.text()));
    await page.goto(`${pleat.origin}/pleat/ui`);
    const loading = (action) => Promise.all([page.waitForEvent("load"), action]);
    const follow = (role, name) => loading(page.getByRole(role, { name }).first().click());
    const search = async (label, words) => {
      await page.getByLabel(label).fill(words);
      await follow("button", "Search");
    };
    const text = (selector = "main") => page.locator(selector).first().innerText();
    return { page, origins, complaints, loading, follow, search, text };
  };
}

/** Has the next post reach Pleat twice, and the page only the second answer, as after a double click. */
export const doubleNextPost = (page) =>
  page.route(
    "**/*",
    async (route) => {
      await route.fetch({ maxRedirects: 0 });
      await route.continue();
    },
    { times: 1 },
  );
