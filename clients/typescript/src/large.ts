/** What a model is shown of a large output, and the tool with which it selects more. */

import { clip } from "./context.js";
import type { Selection } from "./types.js";

export const VIEW_BYTES = 20 << 10;
export const RESULT_TOOL = "skillet_get_result";

/** Returns nothing if a model's arguments do not fit the tool. */
export function readSelection(given: unknown): { id: string; path: string; offset: number } | undefined {
  try {
    const fields = (typeof given === "string" ? JSON.parse(given) : given) as Record<string, unknown>;
    const { invocation_id: id, path } = fields;
    const offset = Number(fields.offset ?? 0);
    const fits = typeof id === "string" && /^\w+$/.test(id) && typeof path === "string";
    return fits && Number.isSafeInteger(offset) && offset >= 0 ? { id, path, offset } : undefined;
  } catch {
    return undefined;
  }
}

export function viewText(page: Selection, invocationId: string): string {
  const lines = [page.selected_json, page.note];
  if (page.cuts.length > 0) {
    lines.push(
      `That is cut short: ${JSON.stringify(page.cuts.map((cut) => ({ ...cut, path: cut.path || "$" })))}`,
    );
    lines.push(`${advice(invocationId)} A cut continues at its path, with \`shown\` as the offset.`);
  }
  return lines.filter(Boolean).join("\n");
}

/** Stands in for the view when the router cannot make one. */
export function startOf(output: string, invocationId: string): string {
  return `${clip(output, VIEW_BYTES)}\nThat is only the start of the output. ${advice(invocationId)}`;
}

function advice(invocationId: string): string {
  return `To read more without running it again, call ${RESULT_TOOL} with the invocation_id "${invocationId}" and a path.`;
}
