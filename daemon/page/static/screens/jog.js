// A pair of buttons for each axis that can be jogged.

import { element, make, offer, put, show } from "../dom.js";
import { holdToRun, override } from "../hold_to_run.js";
import { changed, live } from "../live.js";
import { watchScreen } from "../tabs.js";
import { frameName, toolAndFrame, toolName } from "../tool_and_frame.js";
import { fixed, POSE_NAMES, POSE_UNITS } from "../wording.js";

const KINDS = { joints: "joints", frame: "in frame", tool: "in tool", base: "tracks" };

const along = () => element("along").value;

function order(axis, direction) {
  const { tool, frame } = toolAndFrame(),
    distance = Number(element("step").value) || undefined;
  const reference = { frame: { tool, frame }, tool: { tool } }[along()];
  return { jog: { axis, along: along(), direction, distance, ...reference } };
}

function row(axis) {
  const button = (direction, sign) =>
    holdToRun(make("button", { ariaLabel: `${axis} ${direction > 0 ? "plus" : "minus"}` }, sign), "The jog", () =>
      order(axis, direction),
    );
  return make(
    "div",
    { className: "axis" },
    button(-1, "−"),
    make("div", {}, make("b", { title: axis }, axis), make("output")),
    button(1, "+"),
  );
}

// The tool's own axes and a base's heading have no position to show.
function reading(axis) {
  const { status, pose } = live,
    joint = status.joint_names.indexOf(axis),
    place = POSE_NAMES.indexOf(axis);
  if (along() === "joints") return [fixed(status.joints?.[joint]), status.joint_units[joint]];
  return along() === "frame" ? [fixed(pose?.[place]), POSE_UNITS[place]] : ["", ""];
}

function caption() {
  const [speed, turnSpeed] = live.cell.jog_speeds.map((full) => Number(((full * override()) / 100).toPrecision(3)));
  const what = {
    joints: "Each joint moves by itself",
    frame: `Moves ${toolName()} along the axes of ${frameName()}`,
    tool: `Moves ${toolName()} along its own axes`,
    base: "Drives the tracks",
  };
  const slides = along() !== "joints" || live.cell.jog_axes.joints.some((axis) => reading(axis)[1] === "mm");
  return `${what[along()]}, at up to ${slides ? `${speed}\u00a0mm/s or ` : ""}${turnSpeed}\u00a0°/s.`;
}

element("along").onchange = changed;

watchScreen("jog", () => {
  if (!live.cell) return;
  const kinds = Object.entries(live.cell.jog_axes)
    .filter(([, axes]) => axes.length)
    .map(([kind]) => kind);
  offer(
    element("along"),
    kinds.map((kind) => [kind, KINDS[kind]]),
  );
  put(element("jog-caption"), caption());
  const axes = live.cell.jog_axes[along()],
    grid = element("axes");
  grid.style.setProperty("--rows", Math.ceil(axes.length / 2));
  show(grid, [along(), axes], () => axes.map(row));
  grid.querySelectorAll("output").forEach((output, index) => {
    const [value, unit] = reading(axes[index]);
    put(output, value);
    output.className = unit;
  });
});
