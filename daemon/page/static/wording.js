// Numbers, times and records in the page's words.

export const POSE_NAMES = ["x", "y", "z", "rx", "ry", "rz"];
export const POSE_UNITS = ["mm", "mm", "mm", "deg", "deg", "deg"];

// Adding 0 turns -0.00 into 0.00.
export const fixed = (value, digits = 2) => (value == null ? "–" : (Number(value.toFixed(digits)) + 0).toFixed(digits));
export const poseText = (pose, digits = 1) => pose.map((value) => fixed(value, digits)).join(", ");
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text) + (/[.!?]$/.test(text) ? "" : ".");

// In the browser's time zone. Swedish writes both as ISO 8601 does.
export const dateAndTime = (instant) => new Date(instant).toLocaleString("sv");
export const timeOfDay = (instant) => new Date(instant).toLocaleTimeString("sv");

export const codeText = ({ code, name, controller_code: own }) =>
  `${code} ${name}${own ? `, controller code ${own}` : ""}`;

export const carriedText = (carried) =>
  carried.map(({ part, tool }) => (tool ? `${part} in ${tool}` : part)).join(" and ");

// A program's number tells more than an id, which the daemon may have made up.
export const jobName = (id, jobs) => {
  const program = jobs.find((job) => job.id === id)?.program;
  const madeUp = /^(job|jog)-[0-9a-f]{16}$/.exec(id);
  return program ? `program ${program}` : madeUp ? `a ${madeUp[1]}` : `job ${id}`;
};

function progress({ job, move, progress, manual, override }, jobs) {
  const byHand = manual && jobs.find(({ id }) => id === job)?.override;
  const speed = byHand ? `by hand at ${Math.min(byHand, override)} %` : manual ? "by hand" : `override ${override} %`;
  const isJog = manual && job.startsWith("jog-");
  return [job && (isJog ? "jogging" : `${move ? `move ${move}, ` : ""}${progress} % of ${jobName(job, jobs)}`), speed];
}

// What keeps the robot standing comes first, since a narrow header cuts off the rest.
export const activity = ({ status, jobs }) =>
  [
    status.held_by.length && `held by ${status.held_by.join(", ")}`,
    status.waiting_for.length && `waits for ${status.waiting_for.join(", ")}`,
    status.stale && status.state !== "starting" && "position is stale",
    ...progress(status, jobs),
    status.queued.length && `${status.queued.length} queued`,
    status.carried.length && `carries ${carriedText(status.carried)}`,
    status.lost_log_records && `${status.lost_log_records} log records lost`,
  ]
    .filter(Boolean)
    .join(" · ");

// Its `kind` says how to draw it, and `word` is short enough for its label.
export function zoneState({ keep, unless, output }, { inputs, outputs }) {
  if (keep === "watch") {
    const [kind, word, level] = outputs[output] ? ["occupied", "occupied", "on"] : ["watch", "clear", "off"];
    return { kind, word, text: `watched: ${output} is ${level}` };
  }
  if (unless && inputs[unless]) return { kind: "lifted", word: "lifted", text: `lifted by ${unless}` };
  const word = keep === "in" ? "keep in" : unless && "in force";
  return { kind: keep, word, text: `keep ${keep}${unless ? ` until ${unless} is on` : ""}` };
}
