// Names in the 3D view. Each takes the first place where it covers no other, and with none it is left out.

import { make, show } from "../dom.js";

const FONT = "12px system-ui, sans-serif"; // as in the style sheet
const LINE = 15; // px
const PADDING = 5; // px
const WIDEST = 190; // px
const MOST = 60;

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

function* places({ anchors, beside }, width, height, camera) {
  for (const [x, y] of anchors.filter(camera.sees).map(camera.project)) {
    const around = beside
      ? [[beside, -height - 2], [beside, 2], [-width - beside, -height - 2], [-width - beside, 2], [-width / 2, beside]]
      : [[-width / 2, -height / 2], [-width / 2, -1.5 * height], [-width / 2, height / 2]];
    for (const [across, down] of around) yield { x: Math.round(x + across), y: Math.round(y + down), width, height };
  }
}

// A label has `text`, a `detail` line if any, a `kind`, and `anchors` in space that it stands on or so many px `beside`.
export function showLabels(layer, labels, { context, camera }) {
  const taken = [], fits = (box) => box.x >= 0 && box.x + box.width <= camera.width && box.y >= 0 &&
    box.y + box.height <= camera.height && !taken.some((other) => overlap(box, other));
  context.font = FONT;
  for (const label of labels.filter(({ anchors }) => anchors.some(camera.sees)).slice(0, MOST)) {
    const { text, detail, kind } = label, widths = [text, detail ?? ""].map((line) => context.measureText(line).width);
    const width = Math.ceil(Math.min(Math.max(...widths) + 2 * PADDING, WIDEST));
    const box = [...places(label, width, LINE * (detail ? 2 : 1) + 2, camera)].find(fits);
    if (box) taken.push({ ...box, text, detail, kind });
  }
  show(layer, taken, () => taken.map(({ x, y, width, text, detail, kind }) => {
    const label = make("span", { className: kind }, text, detail && make("small", {}, detail));
    Object.assign(label.style, { left: `${x}px`, top: `${y}px`, width: `${width}px` });
    return label;
  }));
}
