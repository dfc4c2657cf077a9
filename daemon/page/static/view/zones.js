// Zones as bodies of tinted glass, with a dashed line where their margin ends.

import { bounds, dot, heightOver, middle, minus, plus, prismFaces, unit } from "./geometry.js";
import { css } from "./painter.js";

const STYLES = {
  out: { colour: [8, 62, 52], tint: 0.11 },
  in: { colour: [145, 60, 34], tint: 0.04 },
  lifted: { colour: [145, 25, 45], tint: 0, dashes: [3, 5] },
  watch: { colour: [265, 45, 55], tint: 0, dashes: [3, 5] },
  occupied: { colour: [265, 55, 55], tint: 0.1 },
  hit: { colour: [0, 85, 48], tint: 0.3, width: 2 },
};
const PLANE_TINT = 0.15; // of a body's, since a plane fills most of the view

// A plane has no edge. This moves those of its square to where the box from `least` to `most` ends.
function trimmed(corners, [least, most]) {
  const centre = middle(corners),
    boxCentre = middle([least, most]),
    half = minus(most, boxCentre);
  return [corners[2], corners[6]]
    .map((corner) => unit(minus(corner, corners[0])))
    .reduce((moved, axis) => {
      const reach = dot(half, axis.map(Math.abs));
      const edge = (corner) =>
        dot(minus(boxCentre, corner), axis) + reach * Math.sign(dot(minus(corner, centre), axis));
      return moved.map((corner) => plus(corner, axis, edge(corner)));
    }, corners);
}

export class Zone {
  // `box` is the part of the cell that is shown, and `details` are the lines under its name.
  constructor(drawing, kind, details, box) {
    Object.assign(this, drawing, STYLES[kind], { kind, details });
    if (this.shape === "plane") {
      [this.corners, this.margin_corners] = [this.corners, this.margin_corners].map((corners) => trimmed(corners, box));
      this.tint *= PLANE_TINT;
    }
    Object.assign(this, { faces: prismFaces(this.corners), centre: middle(this.corners) });
  }

  paint(painter) {
    const { colour, faces, width, dashes } = this,
      edge = css(colour, -6, 0.75),
      front = faces.filter(painter.camera.faces);
    if (this.tint) {
      for (const face of front)
        painter.polygon(face.points).fill(css(colour, 16 * painter.light(face), 1.5 * this.tint));
    }
    const edged = this.shape === "box" ? faces : faces.slice(0, this.shape === "plane" ? 0 : 2);
    for (const face of edged) {
      painter.polygon(face.points).stroke(front.includes(face) ? edge : css(colour, 0, 0.14), 0.75, dashes);
    }
    painter.silhouette(this.corners).stroke(edge, width, dashes);
    if (this.margin) painter.silhouette(this.margin_corners).stroke(edge, 1, [6, 4]);
  }

  #mayCover({ points, radius }, camera) {
    this.screenBox ??= bounds(this.corners.map(camera.project));
    const [least, most] = bounds(points.map(camera.project)),
      reach = radius * camera.scale + 3;
    return [0, 1].every(
      (axis) => least[axis] - reach < this.screenBox[1][axis] && most[axis] + reach > this.screenBox[0][axis],
    );
  }

  // Tints as much of a solid as is seen through this zone. A face that has all of it outside puts it in front.
  veil(painter, solid) {
    const { context, camera } = painter;
    const isOutside = (face) => camera.faces(face) && solid.points.every((point) => heightOver(face, point) >= 0);
    if (!this.tint || this.keep === "in" || !this.#mayCover(solid, camera) || this.faces.some(isOutside)) return;
    context.save();
    painter.silhouette(this.corners);
    context.clip();
    painter.cover(solid, 0.5).fill(css(this.colour, 12, 2 * this.tint));
    context.restore();
  }

  // About how far a point is from where the zone forbids it to be.
  clearance(point) {
    const heights = (this.shape === "plane" ? this.faces.slice(1, 2) : this.faces).map((face) =>
      heightOver(face, point),
    );
    return (this.keep === "in" ? -1 : 1) * Math.max(...heights);
  }

  // Its label points to the middle of a face, or for a zone that the robot stands in or on, to an edge.
  label(camera) {
    const outward = (point) => Math.abs(camera.project(point)[0] - camera.width / 2);
    const around = this.shape === "plane" || this.keep === "in";
    const faces = around ? this.faces.slice(2) : this.faces.filter(camera.faces);
    const anchors = faces.map(({ points }) => middle(points)).sort((a, b) => outward(b) - outward(a));
    const anchor = [...anchors, ...this.corners].find(camera.sees);
    return { text: this.name, details: this.details, kind: this.kind, ink: css(this.colour, -14, 0.8), anchor };
  }
}
