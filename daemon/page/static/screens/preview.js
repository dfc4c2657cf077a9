// The preview of a job: its cycle time, its path in the 3D view, and a second robot that a slider moves along it.

import { post, SLOW } from "../api.js";
import { element, put } from "../dom.js";
import { override } from "../hold_to_run.js";
import { changed, live, watch } from "../live.js";
import { attempt, tell } from "../notices.js";
import { openScreen } from "../tabs.js";
import { preview } from "../view/view.js";
import { fixed, sentence } from "../wording.js";

const slider = element("preview-time");
const FRAME = 50; // ms
let plan = null,
  player = null;

function pause() {
  clearInterval(player);
  player = null;
}

function play() {
  const from = slider.valueAsNumber < plan.times.at(-1) - 1e-6 ? slider.valueAsNumber : 0,
    began = performance.now();
  player = setInterval(() => {
    const time = from + (performance.now() - began) / 1000;
    slider.value = time;
    if (time >= plan.times.at(-1)) pause();
    changed();
  }, FRAME);
}

function showPlan() {
  const { duration, times, joints, path, moves, notes, error } = plan;
  const next = times.findIndex((time) => time >= slider.valueAsNumber - 1e-6),
    sample = next < 0 ? times.length - 1 : next;
  const slowed = override() < 100 ? `, and about ${fixed((100 * duration) / override(), 1)} s at ${override()} %` : "";
  put(element("cycle-time"), error ? "It cannot run." : `Cycle time ${fixed(duration)} s${slowed}`);
  put(element("preview-notes"), [error ? "" : "Waits for inputs are not counted.", ...notes.map(sentence)].join(" "));
  put(element("preview-place"), times.length ? `${fixed(times[sample], 1)} s, move ${moves[sample]}` : "");
  put(element("play"), player ? "Pause" : "Play");
  element("player").hidden = !times.length;
  const hit = sample === times.length - 1 ? error?.hit : null;
  Object.assign(preview, { path, duration, joints: hit?.joints ?? joints[sample], hit });
}

// `job` gives what is chosen now, and `validJob` the same after complaining of any field that is wrong.
export function previewOf(job, validJob) {
  const basis = () => JSON.stringify([job(), live.cell?.revision]);

  element("preview").onclick = async () => {
    const asked = basis(),
      body = validJob();
    const answer = body && (await attempt("The preview", element("preview"), () => post("preview", body, SLOW)));
    if (!answer) return;
    pause();
    const own = (plan = { ...answer, basis: asked }),
      end = answer.times.at(-1) ?? 0;
    Object.assign(slider, { max: end, value: answer.error ? end : 0 });
    if (answer.error)
      tell({ title: "The program would be refused", ...answer.error, tone: "warning" }, () => plan === own);
    else play();
    changed();
    element("picture").scrollIntoView({ block: "nearest" }); // on a phone
  };
  element("play").onclick = () => (player ? pause() : play(), changed());
  slider.oninput = () => (pause(), changed());

  watch(() => {
    // It was planned from where the robot stood, so it ends when a job begins.
    if (plan && (plan.basis !== basis() || live.status.job || openScreen() !== "programs")) plan = null;
    element("plan").hidden = !plan;
    if (plan) return showPlan();
    pause();
    Object.assign(preview, { path: null, duration: null, joints: null, hit: null });
  });
}
