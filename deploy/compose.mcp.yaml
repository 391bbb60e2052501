# Gives the workers of compose.yaml the MCP servers in a file, which user 65532 must be able to read:
# MCP_CONFIG=$PWD/mcp.json docker compose -f deploy/compose.yaml -f deploy/compose.mcp.yaml up
services:
  worker:
    environment: {SKILLET_MCP_CONFIG: /run/secrets/mcp.json}
    secrets: [mcp.json]

secrets:
  mcp.json: {file: "${MCP_CONFIG:?set it to the absolute path of an mcpServers file}"}
