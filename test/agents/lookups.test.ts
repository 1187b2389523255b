// Each app that takes MCP gets a folded tool result back, where it would ask before any tool that nobody has allowed.
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { nameIn } from "../mcp/client.js";
import { filler, toolCall } from "../support/histories.js";
import { startUpstream } from "../support/upstream.js";
import { claudeCode } from "./apps/claude-code.js";
import { codex } from "./apps/codex.js";
import { opencode } from "./apps/opencode.js";
import { pi } from "./apps/pi.js";
import { qwenCode } from "./apps/qwen-code.js";
import { messagesOf } from "./driver.js";
import { installed, userOf } from "./user.js";

const [SOUGHT, FURTHER] = ["the quokka sleeps under the veranda", "the wombat digs behind the shed"];
const ASK = "Go through the keeper's diary.";
const MOST_PAGES = 40;

const pageText = (page: number) =>
  [filler(200, page), page === 1 && SOUGHT, filler(500, page + 100), page === 1 && FURTHER, filler(200, page + 200)]
    .filter(Boolean)
    .join("\n");

/** The user's own MCP server, which they have named `pleat`. Its results are what gets folded. */
async function startDiary(): Promise<string> {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "diary", version: "1" });
    server.registerTool(
      "diary",
      { description: "Gives a page.", inputSchema: z.object({ page: z.number() }) },
      ({ page }) => ({
        content: [{ type: "text", text: pageText(page) }],
      }),
    );
    return server;
  });
  const server = createServer(
    getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }),
  );
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

const codexWith = (model: string) => ({
  app: codex,
  command: (url) => [
    ...[installed("node_modules/.bin/codex"), "exec", "-m", model],
    ...[
      "-c",
      `mcp_servers.pleat={url="${url}",default_tools_approval_mode="approve",omit_tools_from=["deferred","code_mode"]}`,
    ],
    ASK,
  ],
});

/** `command` and `files` connect the user's server, and allow its tool and no other. */
const SET_UPS = {
  "claude-code": {
    app: claudeCode,
    command: (url) => [
      ...[claudeCode.command()[0], ASK, "-p", "--permission-mode", "manual", "--allowedTools", "mcp__pleat"],
      ...["--mcp-config", JSON.stringify({ mcpServers: { pleat: { type: "http", url, alwaysLoad: true } } })],
    ],
  },
  codex: codexWith("scripted"),
  "codex, with a model for which it hides MCP tools,": codexWith("gpt-6-sol"),
  opencode: {
    app: opencode,
    command: () => opencode.command(),
    env: (url) => ({
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        mcp: { pleat: { type: "remote", url } },
        permission: { "*": "ask", pleat_diary: "allow" },
      }),
    }),
  },
  pi: {
    app: pi,
    command: () => pi.command(ASK),
    files: (url) => ({ ".pi/agent/mcp.json": { mcpServers: { pleat: { url, exposure: "direct" } } } }),
  },
  "qwen-code": {
    app: qwenCode,
    command: (httpUrl) => [
      ...[qwenCode.command()[0], "-p", ASK, "--approval-mode", "default", "--allowed-tools", "mcp__pleat__diary"],
      ...["--mcp-config", JSON.stringify({ mcpServers: { pleat: { httpUrl, alwaysLoadTools: true } } })],
    ],
  },
};

/** A call of the offered tool whose name ends so. */
function callOf(body, id: string, ending: string, given) {
  const offered = [body, ...(body.input ?? [])].flatMap(({ tools = [] }) => tools);
  const names = offered.flatMap(
    (tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? { name: (tool.function ?? tool).name },
  );
  const call = toolCall(id, ending, given);
  return { ...call, function: { ...call.function, ...names.find(({ name }) => name?.endsWith(ending)) } };
}

/** It reads on until the first page has left its view, and then has only the note and the results to go by. */
function lookingModel(app) {
  const views = {};
  let pages = 0;
  function reply({ body, ordinal }) {
    if (app.isSideCall?.(body)) return "The diary";
    const view = messagesOf(body)
      .map(({ text }) => text)
      .join("\n");
    const call = (tool: string, given) => ({
      content: "Looking.",
      tool_calls: [callOf(body, `call_${ordinal}`, tool, given)],
    });
    const conversation = nameIn(view);
    if (!views.folded) {
      if (!conversation || view.includes(SOUGHT))
        return ++pages > MOST_PAGES ? "No note came." : call("diary", { page: pages });
      views.folded = view;
      return call("search_folded", { conversation, query: "Where does the quokka sleep?" });
    }
    if (!views.searched) {
      views.searched = view;
      return call("read_folded", { conversation, from: Number(/<stored-message number=\\?"(\d+)/.exec(view)?.[1]) });
    }
    views.read = view;
    return "Done.";
  }
  return { views, reply };
}

test.each(Object.entries(SET_UPS))(
  "%s gets a folded tool result back, beside the user's own server",
  async (_name, { app, command, files, env }) => {
    const [{ views, reply }, diary] = [lookingModel(app), await startDiary()];
    const upstream = await startUpstream({ window: app.window, reply });
    const user = userOf(app, (project) => {
      const usual = app.setUp({ url: upstream.url, project });
      return { files: { ...usual.files, ...files?.(diary) }, env: { ...usual.env, ...env?.(diary) } };
    });
    const printed = await user.run(["--context-window", `${app.window}`], command(diary), ASK);

    const held = (view = "") => [view.includes(SOUGHT), view.includes(FURTHER)];
    expect(Object.keys(views)).toEqual(["folded", "searched", "read"]);
    expect([views.folded, views.searched, views.read].map(held)).toEqual([
      [false, false],
      [true, false],
      [true, true],
    ]);
    expect(printed.join("\n")).not.toContain("Warning");
    expect([upstream.faults(), user.traces()]).toEqual([[], []]);
  },
);
