// The stored programs: choose one, preview it, and run it while a button is held. Any stopped job is recovered here.

import { element, make, put, show } from "../dom.js";
import { holdToRun } from "../hold_to_run.js";
import { changed, live } from "../live.js";
import { watchScreen } from "../tabs.js";
import { count, jobName, POSE_NAMES, POSE_UNITS, sentence } from "../wording.js";
import { previewOf } from "./preview.js";
import "./reload.js";

let chosenNumber = null;

const program = () => live.cell?.programs.find(({ number }) => number === chosenNumber) ?? live.cell?.programs[0];

function job() {
  const { number, slots, max_offset: bounds } = program();
  const given = (name) => Number(element("job-keys").elements[name]?.value ?? 0);
  return {
    program: number,
    slot: slots ? given("slot") : undefined,
    offset: bounds ? POSE_NAMES.map(given) : undefined,
  };
}

const validJob = () => element("job-keys").reportValidity() && job();

const entry = ({ number, file, moves, refusal }) =>
  make(
    "button",
    { ariaPressed: String(number === program().number), onclick: () => ((chosenNumber = number), changed()) },
    make("b", {}, `${number}`),
    make("span", {}, file),
    make("small", { className: refusal ? "refused" : "" }, refusal ? "refused" : count(moves, "move")),
  );

const numberField = (label, name, limits) =>
  make("label", {}, label, make("input", { type: "number", name, required: true, ...limits, oninput: changed }));

const fields = ({ slots, max_offset: bounds }) => [
  slots && numberField(`Slot, 1 to ${slots}`, "slot", { min: 1, max: slots, value: 1 }),
  ...(bounds ?? []).map(
    (bound, axis) =>
      bound &&
      numberField(`Offset ${POSE_NAMES[axis]}, ${POSE_UNITS[axis]}`, POSE_NAMES[axis], {
        min: -bound,
        max: bound,
        step: "any",
        value: 0,
      }),
  ),
];

element("job-keys").onsubmit = (event) => event.preventDefault();
holdToRun(element("run"), "The program", () => validJob() && { job: job() });
holdToRun(element("go-on"), "The job", () => ({ job: { recover: "resume" } }));
holdToRun(element("back-out"), "Backing out", () => ({ job: { recover: "back" } }));
previewOf(() => program() && job(), validJob);

function showPrograms() {
  const { programs, revision } = live.cell,
    chosen = program();
  show(element("program-list"), [revision, chosen?.number], () => programs.map(entry));
  element("no-programs").hidden = Boolean(chosen);
  for (const id of ["program", "preview", "run"]) element(id).hidden = !chosen;
  if (!chosen) return;
  show(element("job-keys"), [chosen.number, chosen.slots, chosen.max_offset], () => fields(chosen));
  put(element("program-refusal"), chosen.refusal ? `${sentence(chosen.refusal.message)} ${chosen.refusal.remedy}` : "");
}

function showRecovery() {
  const { recovery, manual } = live.status;
  if (manual) return; // a button must not change under the finger that holds it
  element("go-on").disabled = !recovery;
  element("back-out").disabled = recovery?.back_to == null;
  const stopped = recovery && `${jobName(recovery.job, live.jobs)} has stopped in move ${recovery.move}`;
  put(element("stopped"), stopped ? sentence(stopped) : "");
}

watchScreen("programs", () => {
  if (!live.cell) return;
  showPrograms();
  showRecovery();
});
