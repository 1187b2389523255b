// An app with many providers settles on an address only as it calls, so that is where Pleat steps in.
import { originVia, type Ticket } from "./ticket.js";

const MODEL_CALL = /^(https?:\/\/[^?]+?)\/(chat\/completions|responses(?:\/compact)?|(?<=\/v1\/)messages)(\?.*)?$/;
const LISTING_MS = 3000;

/** Sends each call to a model through Pleat, on its way to the address that the app meant. */
export function redirectCalls(ticket: Ticket): void {
  const { fetch, WebSocket } = globalThis;
  const redirected = (url: string) => {
    if (url === ticket.tools?.url) return url;
    const own = url.startsWith(`${ticket.origin}/`);
    if (own) return url.startsWith(`${ticket.origin}/via/`) ? url : originVia(ticket) + url.slice(ticket.origin.length);
    const [, address, route, query = ""] = MODEL_CALL.exec(url) ?? [];
    return address ? `${originVia(ticket, address)}/v1/${route}${query}` : url;
  };
  globalThis.fetch = new Proxy(fetch, {
    apply(_target, _this, [input, init]: Parameters<typeof fetch>) {
      const request = input instanceof Request ? input : undefined;
      const url = request?.url ?? String(input);
      const to = (init?.method ?? request?.method)?.toUpperCase() === "POST" ? redirected(url) : url;
      return fetch(to === url ? input : request ? new Request(to, request) : to, init);
    },
  });
  // Over a WebSocket the provider holds the history. Apps use HTTP where they get none.
  if (!WebSocket) return;
  globalThis.WebSocket = new Proxy(WebSocket, {
    construct(target, args, subclass) {
      if (MODEL_CALL.test(String(args[0]).replace(/^ws/, "http"))) throw new Error("Pleat takes this call over HTTP.");
      return Reflect.construct(target, args, subclass);
    },
  });
}

/** With `--upstream`, what an app needs to offer that server's models as a provider of their own. */
export async function upstreamProvider(ticket: Ticket) {
  if (!ticket.overridden) return undefined;
  const [baseUrl, apiKey] = [`${originVia(ticket)}/v1`, process.env.OPENAI_API_KEY || "none"];
  try {
    const options = { headers: { authorization: `Bearer ${apiKey}` }, signal: AbortSignal.timeout(LISTING_MS) };
    const { data } = (await (await fetch(`${baseUrl}/models`, options)).json()) as { data: { id: string }[] };
    return data.length > 0 ? { baseUrl, apiKey, ids: data.map(({ id }) => id) } : undefined;
  } catch {
    return undefined;
  }
}
