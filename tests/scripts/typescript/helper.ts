export function fail(): unknown {
  return JSON.parse("{");
}
