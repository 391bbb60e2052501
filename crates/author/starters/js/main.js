// `run` gets arguments that were repaired and checked against `input_schema`. The console is its log.

export function run({ title }, context) {
  const words = title.toLowerCase().match(/[a-z0-9]+/g);
  if (!words) {
    throw { kind: "invalid_input", message: "The title has no Latin letters or digits.", fix: "Send one that has." };
  }
  return { slug: words.join("-") };
}
