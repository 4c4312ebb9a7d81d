// An MCP server that asks Weir about every request before the SDK sees it.

import { createServer } from "node:http";

import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";

import { costOf, toolsFor } from "./tools.js";
import { type Caller, check } from "./weir.js";

const callers = new WeakMap<Request, Caller>();
const mcp = createMcpHandler(({ requestInfo }) => toolsFor((requestInfo && callers.get(requestInfo)) ?? {}));

async function answer(request: Request, ip: string | undefined): Promise<Response> {
  const message: unknown = await request.clone().json().catch(() => undefined);
  // MCP dropped batches in its 2025-06-18 version. The SDK still runs them, and they would go uncharged.
  if (Array.isArray(message)) {
    const error = { code: -32600, message: "Send one message a request" };
    return Response.json({ jsonrpc: "2.0", id: null, error }, { status: 400 });
  }
  const caller = { key: request.headers.get("authorization")?.match(/^bearer +(.+)/i)?.[1], ip };

  const decision = await check({ ...caller, ...costOf(message) }).catch(console.error);
  if (!decision) return Response.json({ error: "Service Unavailable" }, { status: 503 });
  if (!decision.allowed) return new Response(decision.body, { status: decision.status, headers: decision.headers });

  callers.set(request, caller);
  const response = await mcp.fetch(request, { parsedBody: message });
  for (const [name, value] of Object.entries(decision.headers)) response.headers.set(name, value);
  return response;
}

const guards = [localhostHostValidation(), localhostOriginValidation()];

createServer((incoming, outgoing) => {
  if (!guards.every((passes) => passes(incoming, outgoing))) return;
  const fetch = (request: Request): Promise<Response> => answer(request, incoming.socket.remoteAddress);
  void toNodeHandler({ fetch }, { onerror: console.error })(incoming, outgoing);
}).listen(Number(process.env.PORT ?? 8000), "127.0.0.1");
