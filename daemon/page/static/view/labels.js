// Names in the 3D view. Zones are called out at its sides, so that their labels hide nothing.

import { make, show } from "../dom.js";

const FONT = "12px system-ui, sans-serif"; // as in the style sheet
const LINE = 14; // px
const PADDING = 4; // px
const WIDEST = 0.32; // of the view
const MOST_TAGS = 40;

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

function measured({ text, details = [], kind, ink, anchor, beside }, { context, camera }) {
  const widest = Math.max(...[text, ...details].map((line) => context.measureText(line).width));
  const width = Math.ceil(Math.min(widest + 2 * PADDING, WIDEST * camera.width));
  return {
    text,
    details,
    kind,
    ink,
    beside,
    width,
    height: LINE * (1 + details.length) + 3,
    at: camera.project(anchor),
  };
}

// Each as near to its anchor's height as the others let it be. Those that do not fit are left out.
function column(labels, height) {
  let room = height,
    bottom = 0,
    top = height;
  const fitting = labels.filter((label) => (room -= label.height + 1) >= 0).sort((a, b) => a.at[1] - b.at[1]);
  for (const label of fitting) {
    label.y = Math.max(Math.round(label.at[1] - label.height / 2), bottom);
    bottom = label.y + label.height + 1;
  }
  for (const label of [...fitting].reverse()) top = label.y = Math.min(label.y, top - label.height - 1);
  return fitting;
}

function callOut(labels, painter) {
  const { width, height } = painter.camera;
  return [true, false].flatMap((left) =>
    column(
      labels.filter(({ at }) => at[0] < width / 2 === left),
      height,
    ).map((label) => {
      const x = left ? PADDING : Math.round(width - label.width - PADDING);
      painter.trace([[left ? x + label.width : x, label.y + label.height / 2], label.at]).stroke(label.ink, 0.75);
      painter.trace([label.at, [label.at[0] + 0.1, label.at[1]]]).stroke(label.ink, 4);
      return { ...label, x };
    }),
  );
}

// The first place beside its anchor where it covers no other label.
function tagged(label, taken, view) {
  const {
    at: [x, y],
    beside,
    width,
    height,
  } = label;
  const fits = (box) =>
    box.x >= 0 &&
    box.x + width <= view.width &&
    box.y >= 0 &&
    box.y + height <= view.height &&
    !taken.some((other) => overlap(box, other));
  return [
    [beside, 2],
    [-width - beside, 2],
    [beside, -height - 2],
    [-width - beside, -height - 2],
    [-width / 2, beside],
  ]
    .map(([across, down]) => ({ ...label, x: Math.round(x + across), y: Math.round(y + down) }))
    .find(fits);
}

// A label has `text`, any `details`, a `kind` and an `anchor` in space. It stands so many px `beside` that,
// or else at a side with a line in its `ink`. The most important come first.
export function showLabels(layer, labels, painter) {
  const { context, camera } = painter,
    seen = labels.filter(({ anchor }) => anchor && camera.sees(anchor));
  context.font = FONT;
  const taken = callOut(
    seen.filter(({ beside }) => !beside).map((label) => measured(label, painter)),
    painter,
  );
  for (const label of seen.filter(({ beside }) => beside).slice(0, MOST_TAGS)) {
    const box = tagged(measured(label, painter), taken, camera);
    if (box) taken.push(box);
  }
  show(layer, taken, () =>
    taken.map(({ x, y, width, text, details, kind }) => {
      const label = make("span", { className: kind }, text, ...details.map((line) => make("small", {}, line)));
      Object.assign(label.style, { left: `${x}px`, top: `${y}px`, width: `${width}px` });
      return label;
    }),
  );
}
