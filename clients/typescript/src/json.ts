/** JSON that keeps every digit of an integer. Before Node 21, `JSON.parse` does not show a number's text. */

/** An integer that a `number` would change becomes a `bigint`. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const marker = crypto.randomUUID();
  let marked = "";
  let copied = 0;
  for (const [start, end] of tokens(text)) {
    const token = end - start >= 16 && text[start] !== '"' ? text.slice(start, end) : "";
    if (/^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))) {
      marked += `${text.slice(copied, start)}"${marker}${token}"`;
      copied = end;
    }
  }
  if (copied === 0) return JSON.parse(text);
  return JSON.parse(marked + text.slice(copied), (_, value: unknown) =>
    typeof value === "string" && value.startsWith(marker) ? BigInt(value.slice(marker.length)) : value,
  );
}

/** Refuses `NaN` and `Infinity`, which `JSON.stringify` would turn into `null`. */
export function stringify(value: unknown): string {
  let marker: string | undefined;
  const text = JSON.stringify(value, (key, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new TypeError(`JSON cannot hold the ${item} in ${JSON.stringify(key)}.`);
    }
    return typeof item === "bigint" ? `${(marker ??= crypto.randomUUID())}${item}` : item;
  });
  return marker ? text.replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1") : text;
}

/** Finds a long integer that is a `number`. It may be the neighbour of the id that was meant. */
export function findRounded(value: unknown): number | undefined {
  // From 1e21 on, a number is written with an exponent, and the router refuses that for an integer.
  if (typeof value === "number")
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21 ? value : undefined;
  if (value === null || typeof value !== "object") return undefined;
  for (const item of Object.values(value)) {
    const found = findRounded(item);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Returns the text of a member of an object, exactly as it is written, or nothing if there is none. */
export function memberText(text: string, key: string): string {
  const wanted = JSON.stringify(key);
  let depth = 0;
  let isWanted = false;
  let from: number | undefined;
  for (const [start, end] of tokens(text)) {
    const mark = text[start];
    if (depth === 1 && from !== undefined && (mark === "," || mark === "}")) return text.slice(from, start);
    if (depth === 1 && mark === ":" && isWanted) from = end;
    isWanted = text.startsWith(wanted, start);
    if (mark === "{" || mark === "[") depth += 1;
    if (mark === "}" || mark === "]") depth -= 1;
  }
  return "";
}

/** Yields the place of each string, number and mark. One pattern for a whole string can overflow the stack. */
function* tokens(text: string): Generator<[start: number, end: number]> {
  const token = /-?\d[\d.eE+-]*|["{}[\],:]/g;
  const stop = /\\[^]|"/g;
  for (let found; (found = token.exec(text));) {
    if (found[0] === '"') {
      stop.lastIndex = token.lastIndex;
      let next;
      while ((next = stop.exec(text)) && next[0] !== '"');
      token.lastIndex = next ? stop.lastIndex : text.length;
    }
    yield [found.index, token.lastIndex];
  }
}
