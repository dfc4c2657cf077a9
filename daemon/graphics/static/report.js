// Zooms and reads a report's charts. Without it, they are drawn all the same.
"use strict";

const range = (text) => text.split(" ").map(Number);
const within = ([low, high], share) => low + share * (high - low);
const shown = (chart) => chart.shown ?? [0, 1]; // the part of its x axis, as shares

function pointer(chart, event) {
  const box = chart.querySelector(".plot").getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height]
    .map((share) => Math.min(Math.max(share, 0), 1));
}

function valueAt(axis, part, share) {
  const span = (axis[1] - axis[0]) * (part[1] - part[0]);
  return within(axis, within(part, share)).toFixed(Math.min(Math.max(2 - Math.floor(Math.log10(span)), 0), 9));
}

// The grid stays where it is, and its labels change.
function zoom(chart, [from, to]) {
  chart.shown = [from, to];
  const box = chart.querySelector(".data").viewBox.baseVal, whole = (chart.whole ??= box.width);
  [box.x, box.width] = [from * whole, (to - from) * whole];
  for (const label of chart.querySelectorAll("text.x, text.mark")) {
    const { share, text } = (label.first ??= { share: parseFloat(label.getAttribute("x")) / 100, text: label.textContent });
    if (label.classList.contains("x")) {
      label.textContent = to - from < 1 ? `${valueAt(range(chart.dataset.x), chart.shown, share)} s` : text;
    } else {
      label.setAttribute("x", `${(100 * (share - from)) / (to - from)}%`);
      label.style.display = share < from || share > to ? "none" : "";
    }
  }
}

function zoomGroup(chart, part) {
  chart.closest("article").querySelectorAll(`[data-zoom="${chart.dataset.zoom}"]`).forEach((each) => zoom(each, part));
}

for (const chart of document.querySelectorAll(".chart")) {
  const plot = chart.querySelector(".plot"), readout = chart.querySelector("output");
  let began = null;
  const select = (from = 0, to = 0) => {
    plot.style.setProperty("--from", `${100 * Math.min(from, to)}%`);
    plot.style.setProperty("--width", `${100 * Math.abs(to - from)}%`);
  };
  plot.onpointermove = (event) => {
    const [x, y] = pointer(chart, event);
    readout.value = `${valueAt(range(chart.dataset.y), [0, 1], y)} at ${valueAt(range(chart.dataset.x), shown(chart), x)}`;
    if (began !== null) select(began, x);
  };
  plot.onpointerleave = () => (readout.value = "");
  for (const entry of chart.querySelectorAll("figcaption [data-line]")) {
    entry.onclick = () => [...chart.querySelectorAll("[data-line]")]
      .filter((line) => line.dataset.line === entry.dataset.line).forEach((line) => line.classList.toggle("off"));
  }
  if (!chart.dataset.zoom) continue;
  plot.onpointerdown = (event) => {
    began = pointer(chart, event)[0];
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointercancel = () => select((began = null));
  plot.onpointerup = (event) => {
    const ends = [began ?? 0, pointer(chart, event)[0]].sort((a, b) => a - b);
    if (began !== null && ends[1] - ends[0] > 0.01) zoomGroup(chart, ends.map((end) => within(shown(chart), end)));
    select((began = null));
  };
  plot.ondblclick = () => zoomGroup(chart, [0, 1]);
}
