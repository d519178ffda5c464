// Calls one tool through an official TypeScript client, and prints what it saw.
// Arguments: "1.x", "legacy" or "modern"; the server as JSON, {url, key} or {command, args}; the call as JSON.
const [flavour, serverJson, callJson] = process.argv.slice(2);
const server = JSON.parse(serverJson);
const modules =
  flavour === "1.x"
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

const transport = server.url
  ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: { "X-Mcp-Api-Key": server.key } } })
  : new StdioClientTransport({ ...server, env: process.env });
const options = flavour === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(transport);
const { tools } = await client.listTools();
const result = await client.callTool(JSON.parse(callJson));
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result }));
await client.close();
