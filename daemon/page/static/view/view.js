// The 3D view: gathers what there is to see, frames it, and paints it again when it has changed.

import { cleared, paced } from "../canvas.js";
import { element, make, show } from "../dom.js";
import { chosen, live, watch } from "../live.js";
import { shownHit } from "../notices.js";
import { stretches } from "../ticks.js";
import { toolName } from "../tool_and_frame.js";
import { carriedText, fixed, zoneState } from "../wording.js";
import { Camera } from "./camera.js";
import { bounds, IDENTITY, minus, origin, placed, plus } from "./geometry.js";
import { steer } from "./gestures.js";
import { ghostPosture } from "./ghost.js";
import { showLabels } from "./labels.js";
import { css, Painter } from "./painter.js";
import { extentOf, INKS, paintPicture } from "./picture.js";
import { COLOURS, robotSolids, toolPose } from "./robot.js";
import { Zone } from "./zones.js";

const VIEWS = { "3D": [-104, 28], Top: [-90, 90], Side: [-90, 0] };
const ROOM = 0.3; // of the reach, which is framed around the arm's foot, so that small moves keep the view still
const FAR = 2; // of the reach; what lies beyond is not framed
const LABEL_ROOM = 0.1; // of the width, at each side
const MOST_POINTS = 2000;
const ZOOM_STEP = 1.4;

// What a screen has the view show: a `path` with its `duration`, and the `joints` and any `hit` of a second robot.
export const preview = { path: null, duration: null, joints: null, hit: null };

const canvas = element("robot"),
  camera = new Camera();
let framedFor = null,
  box = null,
  painted = [];

function zoneOf(drawing, hit) {
  const { kind, word } = zoneState(drawing, live.status);
  const details = [word, drawing.margin && `margin ${drawing.margin}`].filter(Boolean);
  return new Zone(drawing, drawing.name === hit?.other ? "hit" : kind, details, box);
}

function ghostNow() {
  const hit = preview.joints ? preview.hit : shownHit();
  return { hit, posture: ghostPosture(preview.joints ?? hit?.joints) };
}

function content() {
  const { scene, cell, posture, status } = live,
    { hit, posture: other } = ghostNow();
  const centre = origin(scene.tools[chosen.tool] ?? IDENTITY),
    ofTool = (tip) => placed(tip, centre);
  return {
    solids: robotSolids(scene, posture, status.carried),
    ghost: other && { hit, solids: robotSolids(scene, other, hit?.carried ?? status.carried) },
    frames: Object.entries(scene.frames),
    points: Object.entries(cell.points)
      .filter(([, point]) => point.in_base)
      .slice(0, MOST_POINTS)
      .map(([name, point]) => [name, point.in_base.slice(0, 3)]),
    lines: [
      { ink: "path", points: live.path.map(ofTool) },
      ...stretches(live.ticks).map((ticks) => ({ ink: "trail", points: ticks.map(([, , tip]) => ofTool(tip)) })),
      { ink: "preview", points: preview.path ?? [] },
    ].filter(({ points }) => points.length > 1),
    tool: toolPose(scene, posture.bodies.at(-1), chosen.tool),
  };
}

// The camera stays still for as long as all that moves is in sight.
function frame({ solids, ghost, frames, points, lines }) {
  const { scene, posture } = live,
    [foot] = posture.skeleton;
  const planned = lines.filter(({ ink }) => ink !== "trail").flatMap((line) => line.points);
  const moving = [...extentOf([...solids, ...(ghost?.solids ?? [])]), ...planned];
  const key = [live.cell.revision, camera.width, camera.height, camera.azimuth, camera.elevation].join();
  if ((box && !camera.follows) || (key === framedFor && moving.every(camera.sees))) return;
  const still = [
    ...scene.zones.filter(({ shape }) => shape !== "plane").flatMap(({ corners }) => corners),
    ...frames.map(([, pose]) => origin(pose)),
    ...points.map(([, point]) => point),
  ].filter((point) => Math.hypot(...minus(point, foot)) < FAR * scene.reach * (scene.mobile ? 5 : 1));
  const room = [
    [-1, -1, 0],
    [-1, 1, 0],
    [1, 1, 0],
    [1, -1, 0],
    [0, 0, 2.4],
  ].map((way) => plus(foot, way, ROOM * scene.reach));
  const all = [...moving, ...still, ...room];
  box = bounds(all);
  camera.frame(all, scene.zones.length ? LABEL_ROOM : 0);
  framedFor = key;
}

function showLegend({ lines }, pitch) {
  const time = preview.duration == null ? "" : `, ${fixed(preview.duration)} s`;
  const names = { trail: `trail of ${toolName()}`, path: "planned", preview: `preview${time}` };
  const entries = [
    ...[...new Set(["trail", ...lines.map(({ ink }) => ink)])].map((ink) => [INKS[ink], names[ink]]),
    live.status.carried.length && [css(COLOURS.part), carriedText(live.status.carried)],
    ["#d3dae1", `grid ${pitch} mm`],
  ].filter(Boolean);
  show(element("legend"), entries, () =>
    entries.map(([colour, text]) => {
      const entry = make("span", {}, text);
      entry.style.setProperty("--ink", colour);
      return entry;
    }),
  );
}

const repaint = paced(() => {
  const { context, width, height } = cleared(canvas);
  if (!(width && live.scene && live.posture)) return show(element("labels"), [], () => []);
  const painter = new Painter(context, Object.assign(camera, { width, height })),
    shown = content();
  frame(shown);
  const zones = live.scene.zones.map((zone) => zoneOf(zone, shown.ghost?.hit));
  const { labels, pitch } = paintPicture(painter, { ...shown, zones, box });
  showLabels(element("labels"), labels, painter);
  showLegend(shown, pitch);
});

function lookFrom(name) {
  camera.lookFrom(...VIEWS[name]);
  camera.follows = true;
  framedFor = null;
  repaint();
}

const zoomButton = (text, ariaLabel, factor) =>
  make("button", { ariaLabel, onclick: () => (camera.zoom(factor), repaint()) }, text);

element("camera").append(
  ...Object.keys(VIEWS).map((name) => make("button", { onclick: () => lookFrom(name) }, name)),
  zoomButton("−", "Zoom out", 1 / ZOOM_STEP),
  zoomButton("+", "Zoom in", ZOOM_STEP),
);
lookFrom("3D");
steer(canvas, camera, repaint);
new ResizeObserver(repaint).observe(canvas);

watch(() => {
  const { scene, posture, ticks, path, status } = live,
    ghost = ghostNow();
  const small = JSON.stringify([posture, status?.inputs, status?.outputs, status?.carried, chosen, ghost.hit]);
  const now = [small, scene, ticks, path, preview.path, ghost.posture];
  if (now.some((each, index) => each !== painted[index])) repaint();
  painted = now;
});
