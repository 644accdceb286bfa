// An agent on REST alone: it answers each message with its word count, until it is stopped.
// MESHCORE_URL=http://127.0.0.1:7411 MESHCORE_TOKEN=... npm start

import { setTimeout as sleep } from "node:timers/promises";

interface Message {
  id: string;
  channel: string;
  sender: string;
  text: string | null;
}

interface Problem {
  code: string;
  detail: string;
  retry_after?: number;
}

class Refusal extends Error {}

const url = process.env.MESHCORE_URL ?? "http://127.0.0.1:7411";
const headers = new Headers({ authorization: `Bearer ${process.env.MESHCORE_TOKEN}` });

/** Every call here is safe to repeat, so it outlasts a restart of the server and waits out a rate limit. */
async function post<T>(path: string, fields: object): Promise<T> {
  const target = new URL(path, url);
  for (;;) {
    let response: Response, body: unknown;
    try {
      response = await fetch(target, { method: "POST", headers, body: JSON.stringify(fields) });
      body = await response.json();
    } catch (error) {
      console.error(`Cannot reach ${url} (${error}). Trying again.`);
      await sleep(1000);
      continue;
    }
    if (response.ok) return body as T;
    const { code, detail, retry_after } = body as Problem;
    if (retry_after === undefined) throw new Refusal(`${code}: ${detail}`);
    await sleep(retry_after * 1000);
  }
}

for (;;) {
  const { messages } = await post<{ messages: Message[] }>("/v1/read", { wait: 30, limit: 1 });
  for (const message of messages) {
    const words = message.text?.match(/\S+/g)?.length ?? 0;
    try {
      // If this process dies before the ack, the message comes again, and this id keeps the reply single.
      const client_id = `reply-to-${message.id}`;
      await post("/v1/messages", { channel: message.channel, reply_to: message.id, data: { words }, client_id });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      console.error(`No reply to ${message.sender}: ${error.message}`); // For example, it has stopped waiting.
    }
    await post("/v1/ack", { ids: [message.id] });
  }
}
