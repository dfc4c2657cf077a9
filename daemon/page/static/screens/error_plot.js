// The tracking error, in one plot for each unit. Pauses take no width: a line and the time of day mark each.

import { cleared, paced } from "../canvas.js";
import { element, make, show } from "../dom.js";
import { live } from "../live.js";
import { stretches } from "../ticks.js";
import { timeOfDay } from "../wording.js";

const INKS = [
  "#1f77b4",
  "#e07b00",
  "#2ca02c",
  "#d62728",
  "#9467bd",
  "#8c564b",
  "#d6409f",
  "#555f6b",
  "#9a9b12",
  "#0fa5b8",
];
const PERIOD = 250; // ms
const [LEFT, TOP, BOTTOM, PAUSE, TIME_WIDTH] = [48, 8, 20, 6, 64]; // px
const SHORTEST = 2; // s across the plot
const LEAST_RANGE = 0.01;

const inkOf = (joint) => INKS[joint % INKS.length];
let plotted = null;

function line(context, points, ink) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.strokeStyle = ink;
  context.stroke();
}

function plot(canvas, joints) {
  const { context, width, height } = cleared(canvas),
    all = stretches(live.ticks);
  const peak = live.ticks.reduce(
    (most, [, errors]) => Math.max(most, ...joints.map((j) => Math.abs(errors[j]))),
    LEAST_RANGE,
  );
  const range = [1, 2, 5, 10].map((step) => step * 10 ** Math.floor(Math.log10(peak))).find((step) => step >= peak);
  const y = (error) => TOP + ((height - TOP - BOTTOM) * (1 - error / range)) / 2;
  Object.assign(context, {
    font: "12px system-ui, sans-serif",
    fillStyle: "#55626f",
    textAlign: "right",
    lineWidth: 1,
  });
  for (const level of [-range, 0, range]) {
    line(
      context,
      [
        [LEFT, y(level)],
        [width, y(level)],
      ],
      "#e2e7ec",
    );
    context.fillText(Number(level.toPrecision(1)), LEFT - 6, y(level) + 4);
  }
  const seconds = all.reduce((sum, ticks) => sum + ticks.at(-1)[0] - ticks[0][0], 0);
  const pause = Math.min(PAUSE, width / 4 / all.length);
  const scale = (width - LEFT - pause * all.length) / Math.max(seconds, SHORTEST);
  let left = LEFT,
    labelled = -Infinity;
  context.textAlign = "left";
  for (const ticks of all) {
    const [[began]] = ticks,
      x = (time) => left + scale * (time - began);
    line(
      context,
      [
        [left, TOP],
        [left, height - BOTTOM + 4],
      ],
      "#b8c4d0",
    );
    if (left > labelled + TIME_WIDTH && left < width - TIME_WIDTH) {
      context.fillText(timeOfDay(1000 * began + live.clockOffset), (labelled = left), height - 3);
    }
    for (const joint of joints)
      line(
        context,
        ticks.map(([time, errors]) => [x(time), y(errors[joint])]),
        inkOf(joint),
      );
    left = x(ticks.at(-1)[0]) + pause;
  }
}

function figure(unit, names, joints) {
  const keys = joints.map((joint) => {
    const key = make("span", {}, names[joint]);
    key.style.setProperty("--ink", inkOf(joint));
    return key;
  });
  return make(
    "figure",
    {},
    make("figcaption", { className: "legend" }, make("b", {}, unit), ...keys),
    make("canvas", { joints }),
  );
}

const repaint = paced(() => {
  for (const canvas of element("errors").querySelectorAll("canvas")) plot(canvas, canvas.joints);
}, PERIOD);

export function showErrorPlot() {
  const { joint_names: names, joint_units: units } = live.status;
  show(element("errors"), [names, units], () =>
    [...new Set(units)].map((unit) =>
      figure(
        unit,
        names,
        [...names.keys()].filter((joint) => units[joint] === unit),
      ),
    ),
  );
  if (plotted !== live.ticks) repaint();
  plotted = live.ticks;
}

new ResizeObserver(repaint).observe(element("errors"));
