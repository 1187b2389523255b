import { expect, test } from "vitest";
import { LOG, nameIn, offered, overHttp, overStdio, withResult } from "../mcp/client.js";
import { viewIn } from "../support/folding.js";
import { exchanges, user } from "../support/histories.js";
import { spawnPleat } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { useCluster } from "./cluster.js";

const cluster = useCluster();

test("what one replica has folded is read through another, and through `pleat mcp`", async () => {
  const [upstream, args] = [await startUpstream({ window: 16_000 }), ["--database-url", cluster.newDatabase()]];
  const [one, other] = await Promise.all([1, 2].map(() => spawnPleat({ upstream, window: 16_000, args })));
  await one.chat({ messages: [...withResult().slice(0, -1), ...exchanges(400, 30), user("So?")], tools: offered() });
  const conversation = nameIn(viewIn(upstream));
  for (const mcp of [await overHttp(other), await overStdio(args)])
    expect(await mcp.whole({ conversation, from: 3 })).toBe(LOG);
  const stranger = await overHttp(other, { authorization: "Bearer sk-other" });
  expect((await stranger.read({ conversation, from: 3 })).failed).toBe(true);
});
