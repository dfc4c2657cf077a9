// Zones as bodies of tinted glass, with a dashed line where their margin ends.

import { heightOver, middle, prismFaces } from "./geometry.js";
import { css } from "./painter.js";

const STYLES = {
  out: { colour: [8, 62, 52], tint: 0.13 },
  in: { colour: [145, 60, 34], tint: 0.04 },
  lifted: { colour: [145, 25, 45], tint: 0, dashes: [3, 5] },
  watch: { colour: [265, 45, 55], tint: 0, dashes: [3, 5] },
  occupied: { colour: [265, 55, 55], tint: 0.1 },
  hit: { colour: [0, 85, 48], tint: 0.3, width: 2 },
};
const PLANE_TINT = 0.3; // of a body's, since a plane fills most of the view

export class Zone {
  constructor(drawing, kind) {
    Object.assign(this, drawing, STYLES[kind], { kind, faces: prismFaces(drawing.corners) });
    this.centre = middle(this.corners);
    if (this.shape === "plane") this.tint *= PLANE_TINT;
  }

  paint(painter) {
    const { colour, faces, width, dashes } = this, edge = css(colour, -6, 0.75), front = faces.filter(painter.camera.faces);
    if (this.tint) {
      for (const face of front) painter.polygon(face.points).fill(css(colour, 16 * painter.light(face), 1.5 * this.tint));
    }
    const edged = this.shape === "box" ? faces : faces.slice(0, this.shape === "plane" ? 0 : 2);
    for (const face of edged) {
      painter.polygon(face.points).stroke(front.includes(face) ? edge : css(colour, 0, 0.14), 0.75, dashes);
    }
    painter.silhouette(this.corners).stroke(edge, width, dashes);
    if (this.margin) painter.silhouette(this.margin_corners).stroke(edge, 1, [6, 4]);
  }

  // Tints as much of a solid as is seen through this zone. A face that has all of it outside puts it in front.
  veil(painter, solid) {
    const { context, camera } = painter;
    const isOutside = (face) => camera.faces(face) && solid.points.every((point) => heightOver(face, point) >= 0);
    if (!this.tint || this.keep === "in" || this.faces.some(isOutside)) return;
    context.save();
    painter.silhouette(this.corners);
    context.clip();
    painter.cover(solid, 0.5).fill(css(this.colour, 12, 2 * this.tint));
    context.restore();
  }

  // About how far a point is from where the zone forbids it to be.
  clearance(point) {
    const heights = (this.shape === "plane" ? this.faces.slice(1, 2) : this.faces).map((face) => heightOver(face, point));
    return (this.keep === "in" ? -1 : 1) * Math.max(...heights);
  }

  // Where its label may go, the best place first.
  anchors(camera) {
    const byHeight = (a, b) => camera.project(a)[1] - camera.project(b)[1];
    const front = this.faces.filter(camera.faces).map(({ points }) => middle(points)).sort(byHeight);
    if (this.shape !== "plane" && this.keep !== "in") return [...front, ...this.corners];
    // Its middle is where the robot is.
    const edges = this.faces.slice(2).map(({ points }) => middle(points));
    return [...edges.sort(byHeight).reverse(), ...this.corners, ...edges.map((edge) => middle([edge, this.centre]))];
  }
}
