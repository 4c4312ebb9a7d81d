// Makes one connection, and calls a tool for each line of input: {"name": "status"}
// Usage: API_KEY=… node dist/client.js URL [legacy]

import { createInterface } from "node:readline";

import { Client, SdkHttpError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

async function show(step: () => Promise<unknown>): Promise<void> {
  const outcome = await step().catch((error: unknown) => ({
    error: String(error),
    status: error instanceof SdkHttpError ? error.status : undefined,
  }));
  console.log(JSON.stringify(outcome));
}

const [url = "http://127.0.0.1:8000/mcp", era] = process.argv.slice(2);
const headers: Record<string, string> = process.env.API_KEY ? { authorization: `Bearer ${process.env.API_KEY}` } : {};
const client = new Client(
  { name: "weir-example-client", version: "1.0.0" },
  { versionNegotiation: { mode: era === "legacy" ? "legacy" : "auto" } },
);

await show(async () => {
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  const { tools } = await client.listTools();
  return { protocol: client.getNegotiatedProtocolVersion(), tools: tools.map((tool) => tool.name) };
});
for await (const line of createInterface({ input: process.stdin })) {
  await show(() => client.callTool(JSON.parse(line)));
}
await client.close();
