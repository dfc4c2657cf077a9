// What the live page and the report both draw. Lengths are in mm.
"use strict";

const PLOT_OPTIONS = { responsive: true, displaylogo: false, showSendToCloud: false };

// Plotly reads some tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const coordinates = (points) => Object.fromEntries([..."xyz"].map((axis, k) => [axis, points.map((p) => p[k])]));

// Evenly spread directions, on a golden-angle spiral.
const SPHERE = Array.from({ length: 48 }, (_, k) => {
  const z = 1 - (2 * k + 1) / 48, ring = Math.sqrt(1 - z * z);
  return [ring * Math.cos(2.39996 * k), ring * Math.sin(2.39996 * k), z];
});

function solidTrace({ name, points, radius }, color, opacity) {
  const grown = radius ? points.flatMap((p) => SPHERE.map((d) => p.map((value, k) => value + radius * d[k]))) : points;
  return { type: "mesh3d", alphahull: 0, ...coordinates(grown), name: plain(name), hoverinfo: "name",
    flatshading: !radius, color, opacity };
}

const zoneTraces = (zones) =>
  zones.map((zone) => solidTrace(zone, zone.keep_in ? "#1b7f45" : "#c0322b", zone.faint ? 0.06 : 0.3));

const robotTraces = ({ skeleton, capsules }) => [
  { type: "scatter3d", ...coordinates(skeleton), name: "robot", showlegend: false, hoverinfo: "x+y+z",
    line: { width: 12, color: "#1f5fa8" }, marker: { size: 5, color: "#1c2530" } },
  ...capsules.map((capsule) => solidTrace(capsule, "#6fa3dc", 0.5)),
];
