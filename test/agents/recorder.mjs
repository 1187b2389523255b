// Loaded into `pleat run`. It writes down each request that Pleat gets, with the head of its response.
import { randomUUID } from "node:crypto";
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync } from "node:fs";

subscribe("http.server.request.start", ({ request, response }) => {
  const { method, url, headers, push } = request;
  const chunks = [];
  // Pleat passes this header on, which ties each view to the request that it was made from.
  headers["x-test-serial"] = randomUUID();
  request.push = (chunk) => {
    if (chunk) chunks.push(chunk);
    return push.call(request, chunk);
  };
  response.once("close", () => {
    const readable = chunks.length > 0 && !headers["content-encoding"];
    const body = readable ? JSON.parse(Buffer.concat(chunks).toString()) : undefined;
    const head = { status: response.statusCode, headers: response.getHeaders() };
    appendFileSync(process.env.RECORDING, `${JSON.stringify({ method, url, headers, body, response: head })}\n`);
  });
});
