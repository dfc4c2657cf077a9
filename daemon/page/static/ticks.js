// The measured ticks as stretches. Nothing is known of the time between two, so no line is drawn across it.

const GAP = 0.5; // s

export function stretches(ticks) {
  const all = [];
  ticks.forEach((tick, index) => {
    if (!index || tick[0] - ticks[index - 1][0] > GAP) all.push([]);
    all.at(-1).push(tick);
  });
  return all;
}
