// The review story through the TypeScript SDK: the writer over stdio, and the reviewer over HTTP.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [meshcore, url, mode] = process.argv.slice(2);

async function connect(transport) {
  const client = new Client({ name: "story", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  assert.equal((await client.listTools()).tools.length, 8);
  return client;
}

async function use(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, result.content[0].text);
  return result.structuredContent;
}

const headers = { Authorization: `Bearer ${process.env.REVIEWER_TOKEN}` };
const [writer, reviewer] = await Promise.all([
  connect(new StdioClientTransport({ command: meshcore, args: ["mcp", "--as", "acme/writer"], env: process.env })),
  connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit: { headers } })),
]);

const asking = use(writer, "send", { to: "acme/reviewer", text: `Review ${mode}?`, data: { pr: 7 }, wait: 30 });
const [question] = (await use(reviewer, "read", { wait: 30 })).messages;
await use(reviewer, "ack", { ids: [question.id] });
await use(reviewer, "send", { reply_to: question.id, text: `Number ${question.data.pr} looks good` });
const [answer] = (await asking).messages;
await use(writer, "ack", { ids: [answer.id] });
const refusal = await writer.callTool({ name: "send", arguments: { to: "acme/reviwer", text: "Hello" } });

console.log(
  JSON.stringify({
    revisions: [writer, reviewer].map((client) => client.getNegotiatedProtocolVersion()),
    answer: answer.text,
    refusal: refusal.isError && refusal.structuredContent.code,
  }),
);
await Promise.all([writer.close(), reviewer.close()]);
