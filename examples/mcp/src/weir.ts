// The two calls that an MCP server makes to Weir.

const WEIR_URL = process.env.WEIR_URL ?? "http://127.0.0.1:3000";
const WEIR_TOKEN = process.env.WEIR_TOKEN;
if (!WEIR_TOKEN) throw new Error("WEIR_TOKEN must hold a backend token");

export interface Caller {
  key?: string;
  ip?: string;
}

export interface Check extends Caller {
  tool?: string;
  units?: number;
  queries?: string[];
  mcp?: { method: string; id: string | number };
}

export type Decision =
  | { allowed: true; headers: Record<string, string> }
  | { allowed: false; headers: Record<string, string>; status: number; body: string };

export interface Standing {
  tier: string | null;
  suspended: boolean;
  token: { present: boolean; valid: boolean; expires: string | null };
  limits: { name: string; max: number | string; remaining: number | string; reset: number }[];
}

async function post<Answer>(path: string, body: Caller | Check): Promise<Answer> {
  const response = await fetch(WEIR_URL + path, {
    method: "POST",
    headers: { authorization: `Bearer ${WEIR_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  });
  if (!response.ok) throw new Error(`Weir did not decide: ${await response.text()}`);
  return (await response.json()) as Answer;
}

export const check = (call: Check): Promise<Decision> => post("/v1/check", call);

export const standing = (caller: Caller): Promise<Standing> => post("/v1/status", caller);
