import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** The network between Pleat and a database. While it is cut, bytes are kept back, and they arrive once it is mended. */
export async function wireTo(databaseUrl: string) {
  const [url, sockets] = [new URL(databaseUrl), new Set()];
  const port = Number(url.port);
  let kept: (() => void)[] | undefined;
  let cutsAt = (_chunk: Buffer) => false;
  const carry = (step) => (kept ? kept.push(step) : step());
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    near.on("data", (chunk) => {
      if (cutsAt(chunk)) kept ??= [];
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.on("error", () => {}));
      from.on("data", (chunk) => carry(() => to.write(chunk))).on("close", () => carry(() => to.end()));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  url.port = `${server.address().port}`;
  return {
    url: url.href,
    cut() {
      kept ??= [];
    },
    /** Cuts it at a statement that follows these others, given by how each begins. */
    cutAt(...statements: string[]) {
      cutsAt = (chunk) => {
        if (statements.length > 0 && chunk.includes(statements[0])) statements.shift();
        return statements.length === 0;
      };
    },
    mend() {
      const steps = kept ?? [];
      [kept, cutsAt] = [undefined, () => false];
      for (const step of steps) step();
    },
  };
}
