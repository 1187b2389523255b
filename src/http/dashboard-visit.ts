// What the dashboard's routes read off a request.

import type { Context } from "hono";
import type { Settings } from "../config/settings.js";
import type { Visit } from "../dashboard/layout.js";
import { ApiError } from "../errors.js";
import { sliceText } from "../history/text.js";
import { DASHBOARD, type Env } from "./context.js";
import { mountPathOf } from "./mount.js";
import { LONGEST_QUERY } from "./search.js";
import type { Viewer } from "./viewers.js";

export type Signed = Env & { Variables: { viewer: Viewer | undefined } };

export function visitOf(c: Context<Signed>, { features }: Settings): Visit {
  const { name, account } = c.var.viewer ?? {};
  return {
    home: mountPathOf(c) + DASHBOARD,
    viewer: name,
    seesAll: account === undefined,
    observeOnly: features.observeOnly,
  };
}

export const pageIn = (c: Context) => Number(/^[1-9]\d{0,5}$/.exec(c.req.query("page") ?? "") ?? 1);

export const noSuchPage = (page: number) =>
  new ApiError(404, "page_not_found", `There is no page ${page}: the list ends before it.`);

/** What someone has typed into a search box. */
export const wordsIn = (c: Context, name: string) =>
  sliceText((c.req.query(name) ?? "").replaceAll("\0", "").trim(), 0, LONGEST_QUERY);

/** The page that was asked for, below the dashboard's own path. */
export function placeIn({ env, req }: Context<Signed>): string {
  const { pathname, search } = new URL(env.ownUrl ?? req.url);
  return pathname.slice(pathname.indexOf(DASHBOARD) + DASHBOARD.length) + search;
}

/** Such a place as a form has sent it back. Anything that could lead out of the dashboard is dropped. */
export const safePlace = (place: string) => (/^(?:\/[\w-]+)*(?:\?[!-~]*)?$/.test(place) ? place : "");
