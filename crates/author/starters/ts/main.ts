// `run` gets arguments that were repaired and checked against `input_schema`. The console is its log.

interface Arguments {
  cents: number;
  people: number;
}

export function run({ cents, people }: Arguments): { shares: number[] } {
  if (cents < people) {
    throw { kind: "invalid_input", message: "That is less than a cent for each person.", fix: "Check the amount." };
  }
  const share = (_: unknown, person: number) => Math.floor(cents / people) + (person < cents % people ? 1 : 0);
  return { shares: Array.from({ length: people }, share) };
}
