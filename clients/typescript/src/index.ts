/** A client for Skillet: finds skills for a request, gives them to a model as tools, and runs its calls. */

export {
  Client,
  type ClientOptions,
  type HandleOptions,
  type ToolsOptions,
  type UploadOptions,
} from "./client.js";
export type { Conversation, Facts } from "./context.js";
export { SkilletError } from "./errors.js";
export type { Provider, ToolDefinitions, ToolResult } from "./providers.js";
export type * from "./types.js";
