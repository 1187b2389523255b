// The files in this folder are loaded into an app by `pleat run`, so they import little and keep no state.
import { createHmac } from "node:crypto";

export const TICKET_VARIABLE = "PLEAT_RUN";
export const TOOLS_PATH = "/run/mcp";

/** What a run tells the programs under it. */
export interface Ticket {
  origin: string;
  /** Signs addresses, so that nobody else on the machine can have this Pleat call a host. */
  secret: string;
  /** `--upstream` was given. */
  overridden: boolean;
  /** The upstream of each format that has a chosen one, for a run inside this one. */
  upstreams: Record<string, string>;
  /** Unset where the app is not to get them. */
  tools?: ToolServer | undefined;
}

/** The MCP server, over streamable HTTP, with which an app's model looks up folded messages. */
export interface ToolServer {
  name: string;
  url: string;
  /** It holds a secret, so it must not stand in an argument. */
  headers: { Authorization: string };
}

export function ticketIn(env: NodeJS.ProcessEnv): Ticket | undefined {
  try {
    const ticket = JSON.parse(env[TICKET_VARIABLE] ?? "");
    return ticket.origin && ticket.secret && ticket.upstreams ? ticket : undefined;
  } catch {
    return undefined;
  }
}

/** Stands for Pleat's origin, and leads to the base URL `address`. With none, it leads to each format's upstream. */
export function originVia({ origin, secret }: Pick<Ticket, "origin" | "secret">, address = ""): string {
  const signature = createHmac("sha256", secret).update(address).digest("hex").slice(0, 32);
  return `${origin}/via/${signature}${Buffer.from(address).toString("base64url")}`;
}

/** Takes apart a URL that begins as `originVia` gives it. */
export function readVia(ticket: Ticket, url: string): { address: string; rest: string } | undefined {
  const [, start = "", encoded = "", rest = ""] = /^(.*?\/via\/[\da-f]{32}([\w-]*))(.*)$/.exec(url) ?? [];
  const address = Buffer.from(encoded, "base64url").toString();
  return start === originVia(ticket, address) ? { address, rest } : undefined;
}
