// The cell's points, each with a button that moves there, and its tools and frames.

import { element, make, put, show } from "../dom.js";
import { holdToRun } from "../hold_to_run.js";
import { changed, chosen, live } from "../live.js";
import { watchScreen } from "../tabs.js";
import { poseText } from "../wording.js";
import "./teach.js";

const LISTED = 100;

// The first of the cell's points whose names have this in them, and a note on the rest.
export function matchingPoints(text) {
  const found = Object.entries(live.cell.points).filter(([name]) =>
    name.toLowerCase().includes(text.trim().toLowerCase()),
  );
  const more = found.length > LISTED ? `And ${found.length - LISTED} more; type part of a name to find them.` : "";
  return { points: found.slice(0, LISTED), note: found.length ? more : "There is none. Teach one on the Jog screen." };
}

// A point that was typed in with no tool is for whichever a move names. One that was taught with none is the flange's.
const toolOf = ({ tool, joints }) => tool ?? ((!joints && chosen.tool) || undefined);

function pointText(point) {
  const { pose, joints, frame } = point;
  if (!pose) return `joints ${poseText(joints)}`;
  return `${poseText(pose)} · ${toolOf(point) ?? "flange"} in ${frame ?? "base"}`;
}

const entry = (name, detail, ...rest) =>
  make("li", {}, make("div", {}, make("b", {}, name), make("small", {}, detail)), ...rest);

function pointEntry([name, point]) {
  const order = () => ({ job: { moves: [{ point: name, tool: toolOf(point), path: element("go-by").value }] } });
  const button = holdToRun(make("button", { ariaLabel: `Go to ${name}` }, "Go to"), `The move to ${name}`, order);
  return entry(name, pointText(point), button);
}

function showPoses(id, poses) {
  show(element(id), poses, () => Object.entries(poses).map(([name, pose]) => entry(name, poseText(pose, 2))));
  element(id).parentNode.hidden = !element(id).children.length;
}

let listedFor = null;

element("point-filter").oninput = changed;

watchScreen("points", () => {
  const filter = element("point-filter").value;
  const wanted = live.cell && JSON.stringify([live.cell.revision, chosen.tool, filter]);
  if (!wanted || wanted === listedFor) return; // a cell may have thousands
  listedFor = wanted;
  const { points, note } = matchingPoints(filter);
  show(element("point-list"), [points, chosen.tool], () => points.map(pointEntry));
  put(element("points-note"), note);
  showPoses("tools", live.cell.tools);
  showPoses("frames", live.cell.frames);
});
