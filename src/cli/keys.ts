import { InputError } from "../errors.js";
import type { Options } from "./options.js";
import { show, table } from "./table.js";
import { withArchive } from "./with-archive.js";

const iso = (time: number | null) => (time === null ? null : new Date(time).toISOString());
const described = (key: { id: string; tenant: string; createdAt: number; revokedAt: number | null }) => ({
  ...key,
  createdAt: iso(key.createdAt),
  revokedAt: iso(key.revokedAt),
});

export function create(options: Options & { tenant: string }): Promise<void> {
  const tenant = options.tenant.trim();
  if (!/^\P{C}{1,100}$/u.test(tenant))
    throw new InputError("--tenant must be a name of 1 to 100 printable characters.");
  return withArchive(options, async (archive) => {
    const made = await archive.createKey(tenant);
    // The key alone is on standard output, for `KEY=$(pleat keys create ...)`.
    show(options, described(made), made.key);
    if (!options.json)
      console.error(`That is ${made.id}, for the tenant "${tenant}". Only its hash is stored, so copy it now.`);
  });
}

export function list(options: Options): Promise<void> {
  return withArchive(options, async (archive) => {
    const all = (await archive.listKeys()).map(described);
    const rows = all.map(({ id, tenant, createdAt, revokedAt }) => [id, tenant, createdAt ?? "", revokedAt ?? "-"]);
    show(
      options,
      all,
      rows.length > 0 ? table([["ID", "TENANT", "CREATED", "REVOKED"], ...rows]) : "No keys have been created.",
    );
  });
}

export function revoke(id: string, options: Options): Promise<void> {
  return withArchive(options, async (archive) => {
    if (!(await archive.revokeKey(id)))
      throw new InputError("There is no key with this id. `pleat keys list` shows the ids.");
    show(options, { id, revoked: true }, `Revoked ${id}. Its tenant's conversations stay.`);
  });
}
