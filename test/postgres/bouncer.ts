import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { eventually } from "../support/clock.js";
import { freePort } from "../support/machine.js";
import { tempFolder } from "../support/pleat.js";
import { NOBODY } from "./cluster.js";

/** PgBouncer in transaction mode, on loopback in front of one database. Gives that database's URL through it. */
export async function behindBouncer(databaseUrl: string): Promise<string> {
  const [url, folder, port] = [new URL(databaseUrl), tempFolder(), await freePort()];
  const config = `
    [databases]
    ${url.pathname.slice(1)} = host=127.0.0.1 port=${url.port}
    [pgbouncer]
    listen_addr = 127.0.0.1
    listen_port = ${port}
    unix_socket_dir =
    auth_type = trust
    auth_file = users.txt
    pool_mode = transaction
    default_pool_size = 3
    ; Each transaction gets another server connection, as it would under load.
    server_round_robin = 1
  `;
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, "pgbouncer.ini"), config.replace(/^ +/gm, ""), { mode: 0o644 });
  writeFileSync(join(folder, "users.txt"), `"${url.username}" ""\n`, { mode: 0o644 });
  const child = spawn("pgbouncer", ["pgbouncer.ini"], { ...NOBODY, cwd: folder, stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  await eventually(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    socket.destroy();
  });
  url.port = `${port}`;
  return url.href;
}
