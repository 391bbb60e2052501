"""A server on the official SDK. With a port, it serves streamable HTTP."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("sums")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> dict[str, int]:
    """Adds two whole numbers."""
    return {"sum": a + b}


@server.tool()
def refund(order: str) -> str:
    """Refunds an order."""
    raise ToolError(f"There is no order {order}.")


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
