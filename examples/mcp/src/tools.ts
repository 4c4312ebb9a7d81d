// The server's tools: `search` is charged, and `status` is free.

import { McpServer, isJSONRPCRequest } from "@modelcontextprotocol/server";
import { z } from "zod";

import { type Caller, type Check, standing } from "./weir.js";

const NOTES = ["A weir is a low dam.", "A sluice lets water through.", "A flume measures flow."];

const searchInput = z.object({ queries: z.array(z.string().min(1).max(200)).min(1).max(100) });
const searchCall = z.object({ name: z.literal("search"), arguments: searchInput });

/** What to ask Weir about a message. Only a search that is going to run is charged. */
export function costOf(message: unknown): Check {
  if (isJSONRPCRequest(message) && message.method === "tools/call") {
    const queries = searchCall.safeParse(message.params).data?.arguments.queries;
    if (queries) return { tool: "search", queries, mcp: { method: message.method, id: message.id } };
  }
  return { units: 0 };
}

export function toolsFor(caller: Caller): McpServer {
  const server = new McpServer({ name: "weir-example", version: "1.0.0" });

  server.registerTool(
    "search",
    { description: "Search the notes. Each distinct query costs one call.", inputSchema: searchInput },
    ({ queries }) => {
      const found = NOTES.filter((note) => queries.some((query) => note.includes(query)));
      return { content: found.map((text) => ({ type: "text", text })) };
    },
  );

  server.registerTool("status", { description: "Show your tier, headroom and token. Free." }, async () => {
    const { tier, suspended, token, limits } = await standing(caller);
    const headroom = limits.map(({ name, max, remaining, reset }) => ({ name, max, remaining, reset }));
    const status = { tier, suspended, token, headroom };
    return { content: [{ type: "text", text: JSON.stringify(status) }], structuredContent: status };
  });

  return server;
}
