import { providers } from "../../providers/index.js";
import type { Dialect } from "../dialects/dialect.js";
import { dialects } from "../dialects/index.js";
import type { Destination } from "../upstream/target.js";

/** The first path segments under which Pleat is a proxy. */
export function proxyRoots(): string[] {
  return [
    ...new Set(["v1", ...[...providers.map(({ paths }) => paths), ...dialects].flatMap((own) => own?.root ?? [])]),
  ];
}

/** The routes on which a dialect's histories are folded. */
export const pathsOf = ({ path, compaction }: Dialect) => (compaction ? [path, compaction.path] : [path]);

export function locator(): (method: string, url: string) => Destination {
  const route = new RegExp(`/(${proxyRoots().join("|")})/(.*)$`);
  const layouts = providers.flatMap(({ paths }) => paths ?? []);
  return (method, url) => {
    const [start, queryAt] = [url.indexOf("/", url.indexOf("//") + 2), url.indexOf("?")];
    const [, root = "v1", rest = ""] = route.exec(url.slice(start, queryAt < 0 ? undefined : queryAt)) ?? [];
    // A provider's own layout is another way to the routes below `/v1`.
    const split = layouts.map((layout) => layout.split(root, rest)).find(Boolean);
    const { prefix, path } = split ?? { prefix: root === "v1" ? "" : `/${root}/`, path: rest };
    const matches = (dialect: Dialect) =>
      pathsOf(dialect).includes(path) && (dialect.root ?? "v1") === (split ? "v1" : root);
    const place = { prefix, query: queryAt < 0 ? "" : url.slice(queryAt) };
    return { place, path, dialect: method === "POST" ? dialects.find(matches) : undefined };
  };
}
