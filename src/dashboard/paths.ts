import type { Conversation } from "../history/conversation.js";

/** A path with those of the parameters that have a value. */
export function withQuery(path: string, parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).flatMap(([name, value]) =>
    value ? [[name, String(value)] as [string, string]] : [],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pathOf = ({ home }: { home: string }, { key }: Conversation) => `${home}/c/${key}`;

/** The transcript from a message on, and with a `query` at its first hit. */
export const messagePath = (path: string, from: string, query?: string) =>
  `${withQuery(`${path}/transcript`, { from, mark: query })}${query ? "#hit" : ""}`;

export const nameOf = ({ title, id }: Conversation) => title || id;
