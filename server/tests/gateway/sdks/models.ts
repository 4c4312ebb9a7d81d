// Makes one call with an official SDK for each line of input, and prints what came of it.

import { createInterface } from "node:readline";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

type Call = {
  api: string;
  url: string;
  key: string;
  prompt: string;
  stream?: boolean;
  /** Hang up after the first text. */
  leave?: boolean;
};
type Options = { apiKey: string; maxRetries: number; fetch: typeof fetch };

async function* fromOpenAi(call: Call, options: Options): AsyncGenerator<string> {
  const client = new OpenAI({ ...options, baseURL: `${call.url}/openai/v1` });
  const model = "gpt-4o";
  const input = call.prompt;
  const messages = [{ role: "user" as const, content: input }];
  if (call.api === "embeddings") {
    const { data } = await client.embeddings.create({
      model: "text-embedding-3-small",
      input,
      encoding_format: "float",
    });
    yield `[${data[0].embedding.join(", ")}]`;
  } else if (call.api === "chat" && call.stream) {
    for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) {
      // This fails on a chunk of usage, which it did not ask for.
      yield chunk.choices[0].delta.content ?? "";
    }
  } else if (call.api === "chat") {
    const { choices } = await client.chat.completions.create({ model, messages });
    yield choices[0].message.content ?? "";
  } else if (call.stream) {
    for await (const event of await client.responses.create({ model, input, stream: true })) {
      if (event.type === "response.output_text.delta") yield event.delta;
    }
  } else {
    const response = await client.responses.create({ model, input });
    yield response.output_text;
  }
}

async function* fromAnthropic(call: Call, options: Options): AsyncGenerator<string> {
  const client = new Anthropic({ ...options, baseURL: `${call.url}/anthropic` });
  const asked = { model: "claude-sonnet-4-5", messages: [{ role: "user" as const, content: call.prompt }] };
  if (call.api === "count_tokens") {
    const counted = await client.beta.messages.countTokens(asked);
    yield String(counted.input_tokens);
  } else if (call.stream) {
    for await (const event of client.messages.stream({ ...asked, max_tokens: 100 })) {
      if (event.type === "content_block_delta" && event.delta.type === "text_delta") yield event.delta.text;
    }
  } else {
    const { content } = await client.messages.create({ ...asked, max_tokens: 100 });
    if (content[0].type === "text") yield content[0].text;
  }
}

async function make(call: Call): Promise<unknown> {
  // The requests that the SDK makes, retries included.
  let attempts = 0;
  const options: Options = {
    apiKey: call.key,
    maxRetries: call.prompt === "hang" ? 0 : 2,
    fetch: (url, init) => {
      attempts += 1;
      return fetch(url, init);
    },
  };
  const from = ["messages", "count_tokens"].includes(call.api) ? fromAnthropic : fromOpenAi;
  try {
    let text = "";
    for await (const piece of from(call, options)) {
      text += piece;
      if (call.leave) break;
    }
    return { text };
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    return { error: error.constructor.name, message: error.message, attempts };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await make(JSON.parse(line) as Call)));
}
