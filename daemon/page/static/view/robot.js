// The robot, its tools and the parts that they carry, as solids in the base frame.

import { IDENTITY, joined, placed } from "./geometry.js";

export const COLOURS = { link: [211, 52, 56], tool: [215, 12, 36], part: [40, 92, 54], obstacle: [215, 8, 68] };
const BONE = 0.012; // of the reach: the radius of a robot that has no shapes

export const toolPose = (scene, tip, tool) => joined(tip, scene.tools[tool] ?? IDENTITY);

export function robotSolids(scene, { bodies, skeleton }, carried) {
  const at = (pose, piece) => ({ ...piece, points: piece.points.map((point) => placed(pose, point)) });
  const parts = carried.flatMap(({ part, tool }) =>
    scene.parts.filter(({ name }) => name === part).map((piece) => at(toolPose(scene, bodies.at(-1), tool), piece)),
  );
  const shaped = new Set(scene.pieces.filter(({ kind }) => kind === "link").map(({ body }) => body));
  // The skeleton ends at the tip, which is the last body.
  const bones = skeleton
    .slice(1)
    .map((end, index) => ({ kind: "link", points: [skeleton[index], end], radius: BONE * scene.reach }))
    .filter((_, index, all) => !shaped.has(index + bodies.length - all.length));
  return [...scene.pieces.map((piece) => at(bodies[piece.body], piece)), ...bones, ...parts];
}
