import { expect, test } from "vitest";
import { impatiently, openFile } from "../faults/store-faults.js";
import { eventually, stopClock } from "../support/clock.js";
import { startPleat } from "../support/pleat.js";
import { ADMIN_TOKEN, team } from "./team.js";
import { signIn, signOut, statusFor } from "./visits.js";

const another = (upstream, { dataDir }) => startPleat({ upstream, dataDir, env: { PLEAT_ADMIN_TOKEN: ADMIN_TOKEN } });

test("signing out ends that session alone, in every process and however its cookie is spelt", async () => {
  const { upstream, pleat, ann } = await team();
  const running = await another(upstream, pleat);
  for (const key of [ADMIN_TOKEN, ann.key]) {
    const [ended, kept] = [await signIn(pleat, key), await signIn(pleat, key)];
    const respelt = ended.replace("=", "=.");
    expect([await statusFor(running, ended), await statusFor(running, respelt)]).toEqual([200, 200]);
    expect((await signOut(pleat, ended)).status).toBe(303);
    for (const server of [pleat, running, await another(upstream, pleat)])
      expect(await Promise.all([ended, respelt, kept].map((cookie) => statusFor(server, cookie)))).toEqual([
        401, 401, 200,
      ]);
  }
});

test("only real sessions are recorded, and only until their cookie expires", async () => {
  const { pleat } = await team();
  const [advance, file] = [stopClock(), openFile(pleat.dataDir)];
  const counts = [];
  for (const hours of [11, 2, 0]) {
    await signOut(pleat, await signIn(pleat));
    await signOut(pleat, "pleat=forged");
    counts.push(file.column("select id from signouts").length);
    advance(hours * 3_600_000);
  }
  expect(counts).toEqual([1, 2, 2]);
});

test("a sign-out that cannot be stored says so, and holds once the store is back", async () => {
  const { upstream, pleat } = await team();
  const [other, cookie, file] = [await another(upstream, pleat), await signIn(pleat), openFile(pleat.dataDir)];
  file.lock();
  await impatiently(async () => {
    const answer = await signOut(pleat, cookie);
    expect([answer.status, answer.headers["set-cookie"]]).toEqual([503, expect.stringContaining("Max-Age=0")]);
    expect(answer.text).toContain("may still work");
    expect(await statusFor(pleat, cookie)).toBe(503);
  });
  file.unlock();
  await eventually(async () => expect(await statusFor(other, cookie)).toBe(401));
});

test("a cookie opens nothing while the store cannot say whether its session has ended", async () => {
  const { pleat } = await team();
  const cookie = await signIn(pleat);
  openFile(pleat.dataDir).exec("drop table signouts");
  expect(await statusFor(pleat, cookie)).toBe(500);
});
