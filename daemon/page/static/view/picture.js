// One picture of the cell, painted from the back to the front.

import { between, IDENTITY, middle, minus, origin, plus } from "./geometry.js";
import { COLOURS } from "./robot.js";

export const INKS = { trail: "#e07b00", path: "#1d4ed8", preview: "#0d9488", hit: "#d11a1a" };
const GHOSTS = { preview: [172, 34, 72], hit: [0, 30, 82] };
const TOUCHING = [0, 80, 54];
const GRID_LINES = 16; // at most, across the view

// Returns the grid's pitch.
function paintFloor(painter, [least, most], solids) {
  const { camera } = painter,
    wanted = Math.max(camera.width, camera.height) / camera.scale / GRID_LINES;
  const pitch = [1, 2, 5, 10].map((step) => step * 10 ** Math.floor(Math.log10(wanted))).find((step) => step >= wanted);
  const span = 2 * GRID_LINES * pitch;
  const [[left, right], [near, far]] = [0, 1].map((axis) => [
    Math.max(least[axis], camera.centre[axis] - span),
    Math.min(most[axis], camera.centre[axis] + span),
  ]);
  const steps = (from, to) =>
    Array.from(
      { length: Math.floor(to / pitch) - Math.ceil(from / pitch) + 1 },
      (_, step) => pitch * (Math.ceil(from / pitch) + step),
    );
  painter
    .polygon([
      [left, near, 0],
      [right, near, 0],
      [right, far, 0],
      [left, far, 0],
    ])
    .fill("#f1f4f7");
  // Without perspective, it is the shadow that tells how high a thing is.
  const flatness = Math.sin((camera.elevation * Math.PI) / 180);
  for (const { points, radius } of solids) {
    painter.cover({ points: points.map(([x, y]) => [x, y, 0]), radius: radius * flatness }).fill("#dde2e8");
  }
  for (const x of steps(left, right))
    painter
      .line([
        [x, near, 0],
        [x, far, 0],
      ])
      .stroke("#d3dae1");
  for (const y of steps(near, far))
    painter
      .line([
        [left, y, 0],
        [right, y, 0],
      ])
      .stroke("#d3dae1");
  return pitch;
}

// About where the first shape of a hit touches the second: the two are known by name, and the point is not.
function contactOf({ hit, solids }, zones) {
  const along = (name) =>
    solids
      .filter((solid) => solid.name === name)
      .flatMap(({ points, radius }) =>
        (points.length > 2 ? points : Array.from({ length: 21 }, (_, step) => between(...points, step / 20))).map(
          (point) => ({ point, radius }),
        ),
      );
  const zone = zones.find(({ name }) => name === hit.other),
    others = along(hit.other);
  const gap = ({ point, radius }) =>
    (zone?.clearance(point) ??
      Math.min(...others.map((other) => Math.hypot(...minus(point, other.point)) - other.radius))) - radius;
  const gaps = along(hit.link).map((each) => [gap(each), each.point]);
  return gaps.sort((a, b) => a[0] - b[0])[0]?.[1];
}

function ghostSolids({ hit, solids }) {
  const touches = ({ name }) => name && [hit?.link, hit?.other].includes(name);
  return solids
    .filter((solid) => solid.body !== 0 || touches(solid))
    .map((solid) => ({ ...solid, colour: touches(solid) ? TOUCHING : GHOSTS[hit ? "hit" : "preview"] }));
}

// Returns the labels, the most important first, and the grid's pitch.
export function paintPicture(painter, { box, solids, ghost, zones, frames, points, lines, tool }) {
  const { camera } = painter,
    farthestFirst = (place) => (a, b) => camera.nearness(place(a)) - camera.nearness(place(b));
  const pitch = paintFloor(painter, box, solids);
  for (const zone of [...zones].sort(farthestFirst(({ centre }) => centre))) zone.paint(painter);
  const all = [...(ghost ? ghostSolids(ghost) : []), ...solids].sort(farthestFirst(({ points }) => middle(points)));
  for (const solid of all) {
    painter.solid(solid, solid.colour ?? COLOURS[solid.kind]);
    for (const zone of zones) zone.veil(painter, solid);
  }

  for (const { points, ink } of lines) painter.line(points).stroke("#ffffffb0", 4).stroke(INKS[ink], 2);
  painter.axes(IDENTITY, 26);
  for (const [, pose] of frames) painter.axes(pose, 20);
  for (const [, point] of points) painter.disc(point, 3.5).fill("#1c2530").stroke("white");
  painter.axes(tool, 16);
  painter.disc(origin(tool), 3.5).fill(INKS.trail).stroke("white");

  const contact = ghost?.hit && contactOf(ghost, zones);
  if (contact) painter.disc(contact, 13).stroke("white", 6).stroke(INKS.hit, 3);
  const tags = [
    ...frames.map(([text, pose]) => ({ text, kind: "frame", anchor: origin(pose), beside: 6 })),
    ...points.map(([text, point]) => ({ text, kind: "point", anchor: point, beside: 4 })),
  ];
  const labels = [
    contact && { text: ghost.hit.link, details: ["would hit here"], kind: "hit", ink: INKS.hit, anchor: contact },
    ...zones.map((zone) => zone.label(camera)),
    ...(contact ? [] : tags), // they would cover the place
  ];
  return { labels: labels.filter(Boolean), pitch };
}

// The corners of the box around each solid, which the camera frames.
export const extentOf = (solids) =>
  solids.flatMap(({ points, radius }) =>
    points.flatMap((point) => [plus(point, [1, 1, 1], radius), plus(point, [1, 1, 1], -radius)]),
  );
