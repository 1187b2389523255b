import { type Api, openAiApi } from "../../providers/apis.js";
import { providers } from "../../providers/index.js";
import type { Dialect } from "../dialects/dialect.js";
import { dialects } from "../dialects/index.js";
import type { HeaderMap } from "../upstream/headers.js";
import type { Destination } from "../upstream/target.js";

/** The first path segments under which Pleat is a proxy. */
export function proxyRoots(): string[] {
  const layouts = [...providers.map(({ paths }) => paths), ...dialects.map(({ api }) => api.own)];
  return [...new Set(["v1", ...layouts.flatMap((own) => own?.root ?? [])])];
}

/** The routes on which a dialect's histories are folded. */
const pathsOf = ({ path, compaction, countPath }: Dialect) => [path, compaction?.path ?? [], countPath ?? []].flat();
const rootOf = ({ own }: Api) => own?.root ?? "v1";

export function locator(): (method: string, url: string, headers: HeaderMap) => Destination {
  const route = new RegExp(`/(${proxyRoots().join("|")})/(.*)$`);
  const layouts = providers.flatMap(({ paths }) => paths ?? []);
  return (method, url, headers) => {
    const [start, queryAt] = [url.indexOf("/", url.indexOf("//") + 2), url.indexOf("?")];
    const [, root = "v1", rest = ""] = route.exec(url.slice(start, queryAt < 0 ? undefined : queryAt)) ?? [];
    // A provider's own layout is another way to the routes below `/v1`.
    const split =
      layouts.map((layout) => [layout.root, "v1"].includes(root) && layout.split(root, rest)).find(Boolean) ||
      undefined;
    const { prefix, path } = split ?? { prefix: root === "v1" ? "" : `/${root}/`, path: rest };
    const here = dialects.filter(({ api }) => rootOf(api) === (split ? "v1" : root));
    const dialect = method === "POST" ? here.find((one) => pathsOf(one).includes(path)) : undefined;
    // Two families may have the same route, such as `/v1/models`.
    const kin =
      dialect ??
      here.find((one) => `${path}/`.startsWith(`${one.path}/`)) ??
      dialects.find(({ api: { marker } }) => marker && headers[marker.header] !== undefined) ??
      dialects.find(({ api }) => api.strays?.includes(`${root}/${rest}`)) ??
      here[0];
    return {
      api: kin?.api ?? openAiApi,
      place: { prefix, query: queryAt < 0 ? "" : url.slice(queryAt) },
      path,
      dialect,
    };
  };
}

/** A turn on a route such as `/v1/api/chat/completions`, from a base URL that is not as the client expects it. */
export function isAstray({ api, path }: Destination): boolean {
  const ends = dialects.flatMap((dialect) => {
    const { own, marker } = dialect.api;
    // OpenAI has routes that end in `/messages` too.
    return own ? `${own.root}/${dialect.path}` : marker && dialect.api !== api ? [] : pathsOf(dialect);
  });
  return ends.some((end) => `/${path}`.replace(/\/$/, "").endsWith(`/${end}`));
}
