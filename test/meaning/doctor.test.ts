import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, tempFolder } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";
import { serveEmbeddings } from "./rig.js";

test.each([
  [undefined, 0, "answers, with 8 dimensions"],
  [401, 1, "refuses the configured key"],
  [404, 1, "answers with a 404"],
  [200, 1, "answers with something other than embeddings"],
])("pleat doctor checks the embedding model, and shows no key (status %s)", async (status, code, verdict) => {
  const [embedder, cwd] = [serveEmbeddings(await startUpstream()), tempFolder()];
  embedder.before = (_, response) => status && sendJson(response, status, {});
  const providers = { vectors: { baseUrl: embedder.url, apiKey: "sk-configured" } };
  const config = { models: { providers }, pleat: { embeddingModel: "vectors/mini" } };
  writeFileSync(join(cwd, "openclaw.json"), JSON.stringify(config));
  const ran = await runCli(["doctor", "--upstream", (await startUpstream()).url], { cwd });
  expect(ran).toMatchObject({ code, stdout: expect.stringContaining(`mini, ${embedder.url}: ${verdict}`) });
  expect(ran.stdout).not.toContain("sk-configured");
});
