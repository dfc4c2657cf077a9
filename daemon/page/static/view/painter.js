// Lines and solids in space, on a plain 2D canvas, which is quick with no graphics card.

import { dot, origin, outline, placed, prismFaces } from "./geometry.js";

const AXIS_COLOURS = ["#d33a2c", "#1f9d4d", "#2563eb"];
const SHADES = 7; // strokes that make a capsule look round
const THINNEST = 2; // px of radius, so that a tool which is only a line is seen

// A colour is [hue, saturation, lightness].
export const css = ([hue, saturation, lightness], lighter = 0, opacity = 1) =>
  `hsl(${hue} ${saturation}% ${lightness + lighter}% / ${opacity})`;

export class Painter {
  constructor(context, camera) {
    Object.assign(this, { context, camera });
    context.lineCap = context.lineJoin = "round";
  }

  // Of points on the screen.
  trace(points, closed = false) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
    if (closed) this.context.closePath();
    return this;
  }

  stroke(colour, width = 1, dashes = []) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width });
    this.context.setLineDash(dashes);
    this.context.stroke();
    return this;
  }

  fill(colour) {
    this.context.fillStyle = colour;
    this.context.fill();
    return this;
  }

  line = (points) => this.trace(points.map(this.camera.project));
  polygon = (points) => this.trace(points.map(this.camera.project), true);
  silhouette = (points) => this.trace(outline(points.map(this.camera.project)), true);

  disc(point, radius) {
    this.context.beginPath();
    this.context.arc(...this.camera.project(point), radius, 0, 2 * Math.PI);
    return this;
  }

  axes(pose, length) {
    AXIS_COLOURS.forEach((colour, axis) => {
      const end = [0, 1, 2].map((k) => (k === axis ? length / this.camera.scale : 0));
      this.line([origin(pose), placed(pose, end)]).stroke(colour, 2);
    });
  }

  // From -1 to 1, for light that comes from above the viewer's left shoulder.
  light({ normal }) {
    const { right, up, toward } = this.camera;
    return 0.75 * dot(normal, up) - 0.45 * dot(normal, right) + 0.45 * dot(normal, toward);
  }

  // A solid is a capsule's two `points` and its `radius`, or a prism's corners. This leaves its outline as the path.
  cover({ points, radius }, margin = 0) {
    if (points.length > 2) return this.silhouette(points);
    const [a, b] = points.map(this.camera.project),
      size = this.#size(radius) + margin;
    const along = Math.atan2(b[1] - a[1], b[0] - a[0]),
      quarter = Math.PI / 2;
    this.context.beginPath();
    this.context.arc(...a, size, along + quarter, along - quarter);
    this.context.arc(...b, size, along - quarter, along + quarter);
    this.context.closePath();
    return this;
  }

  solid(solid, colour) {
    if (solid.points.length > 2) {
      for (const face of prismFaces(solid.points).filter(this.camera.faces)) {
        const shade = css(colour, 12 * this.light(face));
        this.polygon(face.points).fill(shade).stroke(shade, 0.5);
      }
    } else {
      const ends = solid.points.map(this.camera.project),
        size = this.#size(solid.radius);
      for (let shade = 0; shade < SHADES; shade++) {
        const inward = (shade / SHADES) ** 1.5,
          lift = 0.42 * size * inward;
        // A hair of length, since a line of none may not be drawn.
        this.trace(ends.map(([x, y], end) => [x - 0.6 * lift + end / 100, y - lift]));
        this.stroke(css(colour, (22 * shade) / SHADES - 9), 2 * size * (1 - inward));
      }
    }
    this.cover(solid).stroke(css(colour, -24), 1);
  }

  #size(radius) {
    return Math.max(radius * this.camera.scale, THINNEST);
  }
}
