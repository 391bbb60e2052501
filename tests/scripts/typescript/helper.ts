export function fail(): unknown {
  return new Date().toLocaleDateString("en-GB", { timeZone: "Asia/Shanghai" });
}
