// Has the daemon read the cell file again, and tells what any change of the cell has led to.

import { post, SLOW } from "../api.js";
import { attempt, tell } from "../notices.js";
import { count } from "../wording.js";

const SHOWN_FOR = 15_000; // ms, if all is well

export function tellChange(title, message, { refused_programs: programs = {}, refused_frames: frames = {} }) {
  const refused = [
    ...Object.entries(frames).map(([name, why]) => `Frame ${name} is refused: ${why}.`),
    ...Object.entries(programs).map(([number, why]) => `Program ${number} is refused: ${why}.`),
  ];
  const until = performance.now() + SHOWN_FOR;
  if (refused.length) tell({ title, message, remedy: refused.join(" "), tone: "warning" });
  else tell({ title, message, tone: "good" }, () => performance.now() < until);
}

for (const button of document.querySelectorAll(".reload")) {
  button.onclick = async () => {
    const answer = await attempt("The reload", button, () => post("reload", undefined, SLOW));
    const listed = answer && ["frame", "point", "program"].map((noun) => count(answer[`${noun}s`].length, noun));
    if (answer) tellChange("The cell file is reloaded", `It has ${listed.join(", ")}.`, answer);
  };
}
