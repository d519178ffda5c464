// The echo example on the official TypeScript SDK. With a port it speaks HTTP, and keeps legacy sessions.
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { z } from "zod";

const inputSchema = z.object({ text: z.string() });

function echoServer() {
  const server = new McpServer({ name: "echo", version: "1.0" });
  server.registerTool("echo", { description: "Returns the text that it is given.", inputSchema }, ({ text }) => ({
    content: [{ type: "text", text }],
  }));
  return server;
}

if (process.argv[2]) {
  const { createServer } = await import("node:http");
  const { NodeStreamableHTTPServerTransport, toNodeHandler } = await import("@modelcontextprotocol/node");
  const modern = toNodeHandler(createMcpHandler(echoServer));
  const sessions = new Map();
  createServer(async (request, response) => {
    if (request.headers["mcp-method"]) return modern(request, response);
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (id) => sessions.set(id, transport),
        enableJsonResponse: true,
      });
      await echoServer().connect(transport);
    }
    return transport.handleRequest(request, response);
  }).listen(Number(process.argv[2]), "127.0.0.1");
} else {
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(echoServer);
}
