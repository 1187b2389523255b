// The floor: the least that a proxy on Node can do. It pipes bytes both ways and looks at none.
import { Agent, createServer, request } from "node:http";

const [port, upstream] = process.argv.slice(2);
const [{ hostname, port: upstreamPort }, agent] = [new URL(upstream), new Agent({ keepAlive: true })];

createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
  const { url: path, method, headers } = incoming;
  const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  incoming.pipe(request({ hostname, port: upstreamPort, agent, path, method, headers }, relay));
}).listen(Number(port), "127.0.0.1");
