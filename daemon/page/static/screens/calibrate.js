// Fits a tool or a frame to taught points. The result is shown with its residuals before it can be stored.

import { post, SLOW } from "../api.js";
import { element, make, put, show, showValues } from "../dom.js";
import { changed, live } from "../live.js";
import { attempt } from "../notices.js";
import { watchScreen } from "../tabs.js";
import { fixed, POSE_NAMES, POSE_UNITS, sentence } from "../wording.js";
import { matchingPoints } from "./points.js";
import { tellChange } from "./reload.js";

const KINDS = {
  tool: {
    least: 4,
    guide:
      "Touch one fixed spike with the tool's tip from four or more directions, " +
      "and teach a point for each. Then tap those points.",
    roles: [],
    sensitivity: "mm",
  },
  frame: {
    least: 3,
    guide:
      "Teach three points with one tool, and tap them in this order: " +
      "the origin, one on the x axis, one on the side of positive y.",
    roles: ["origin", "x axis", "+y side"],
    sensitivity: "deg",
  },
};

let picked = [],
  result = null,
  listedFor = null;

const kind = () => element("fit-kind").value;
const name = () => element("fit-name").value.trim();
const exists = () => Object.hasOwn(live.cell[`${kind()}s`], name());
const order = () => ({ kind: kind(), name: name(), points: picked, replace: exists() });

// A result holds only for the choices and the cell that it was computed from.
const basis = () => JSON.stringify([order(), live.cell.revision]);

function pick(point) {
  picked = picked.includes(point) ? picked.filter((other) => other !== point) : [...picked, point];
  changed();
}

function chip(point) {
  const place = picked.indexOf(point),
    role = KINDS[kind()].roles[place] ?? String(place + 1);
  return make(
    "button",
    { type: "button", ariaPressed: String(place >= 0), onclick: () => pick(point) },
    point,
    place >= 0 && make("small", {}, role),
  );
}

function showResult({ pose, residual, residuals, sensitivity, shift, notes }) {
  showValues(
    element("fit-pose"),
    POSE_NAMES.map((axis, k) => [axis, fixed(pose[k]), POSE_UNITS[k]]),
  );
  showValues(
    element("residuals"),
    Object.entries(residuals).map(([point, miss]) => [point, fixed(miss), "mm"]),
  );
  put(element("residual"), `${fixed(residual)} mm`);
  put(
    element("fit-notes"),
    [
      `1 mm of error in a point can make ${fixed(sensitivity)} ${KINDS[kind()].sensitivity} of error in the ${kind()}.`,
      shift != null && `It is ${fixed(shift)} mm from where it was.`,
      ...notes.map(sentence),
    ]
      .filter(Boolean)
      .join(" "),
  );
  put(element("store"), `${exists() ? "Replace" : "Store"} ${kind()} ${name()}`);
  element("store").classList.toggle("caution", exists());
}

element("fit-name").oninput = element("fit-filter").oninput = changed;
element("fit-kind").onchange = () => ((picked = []), changed());

element("fit-form").onsubmit = async (event) => {
  event.preventDefault();
  const asked = basis(),
    request = () => post("calibrate", { ...order(), dry_run: true }, SLOW);
  const answer = await attempt("The calibration", element("compute"), request);
  result = answer && { ...answer, basis: asked };
  changed();
  element("fit").scrollIntoView({ block: "nearest" });
};

element("store").onclick = async () => {
  const answer = await attempt("The calibration", element("store"), () => post("calibrate", order(), SLOW));
  if (!answer) return;
  picked = [];
  tellChange(`The ${answer.kind} ${answer.name} is stored`, `Its residual is ${fixed(answer.residual)} mm.`, answer);
};

watchScreen("calibrate", () => {
  if (!live.cell) return;
  const { guide, least } = KINDS[kind()],
    filter = element("fit-filter").value;
  put(
    element("fit-guide"),
    live.cell.allows_teaching ? guide : "The cell file does not allow calibrating from this page.",
  );
  element("fit-choices").disabled = !live.cell.allows_teaching;
  element("fit-ready").disabled = picked.length < least;
  put(element("fit-count"), picked.length < least ? `${picked.length} of ${least} points` : `${picked.length} points`);
  if (listedFor !== basis() + filter) {
    listedFor = basis() + filter;
    const { points, note } = matchingPoints(filter),
      names = [...new Set([...points.map(([point]) => point), ...picked])];
    show(element("fit-points"), [names, picked, kind()], () => names.map(chip));
    put(element("fit-note"), note);
  }
  element("fit").hidden = result?.basis !== basis();
  if (!element("fit").hidden) showResult(result);
});
