// A camera without perspective, as in a drawing: lengths can be compared, and a capsule is a line with round ends.

import { bounds, dot, minus, plus } from "./geometry.js";

const BORDER = 14; // px around what is framed
const ZOOM_RANGE = [0.002, 20]; // px per mm

const clamp = (value, [least, most]) => Math.min(Math.max(value, least), most);

export class Camera {
  centre = [0, 0, 0];
  scale = 0.1; // px per mm
  width = 0;
  height = 0;
  follows = true; // it frames the cell by itself, until the user zooms or shifts it

  // From `azimuth` about z, and `elevation` above the floor, in degrees.
  lookFrom(azimuth, elevation) {
    Object.assign(this, { azimuth, elevation: clamp(elevation, [0, 90]) });
    const [a, e] = [this.azimuth, this.elevation].map((angle) => (angle * Math.PI) / 180);
    this.right = [-Math.sin(a), Math.cos(a), 0];
    this.up = [-Math.sin(e) * Math.cos(a), -Math.sin(e) * Math.sin(a), Math.cos(e)];
    this.toward = [Math.cos(e) * Math.cos(a), Math.cos(e) * Math.sin(a), Math.sin(e)];
  }

  project = (point) => {
    const offset = minus(point, this.centre);
    return [this.width / 2 + this.scale * dot(offset, this.right), this.height / 2 - this.scale * dot(offset, this.up)];
  };

  nearness = (point) => dot(point, this.toward);
  faces = ({ normal }) => dot(normal, this.toward) > 1e-6;

  sees = (point) => {
    const [x, y] = this.project(point);
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  };

  // `sides` is the share of the width that stays free at each side.
  frame(points, sides) {
    const axes = [this.right, this.up, this.toward];
    const [least, most] = bounds(points.map((point) => axes.map((axis) => dot(point, axis))));
    const [across, down] = minus(most, least);
    this.centre = axes.reduce((sum, axis, k) => plus(sum, axis, (least[k] + most[k]) / 2), [0, 0, 0]);
    const room = [this.width * (1 - 2 * sides) - 2 * BORDER, this.height - 2 * BORDER];
    this.scale = clamp(Math.min(room[0] / across, room[1] / down), ZOOM_RANGE);
  }

  zoom(factor) {
    this.scale = clamp(this.scale * factor, ZOOM_RANGE);
    this.follows = false;
  }

  shift(across, down) {
    this.centre = plus(plus(this.centre, this.right, -across / this.scale), this.up, down / this.scale);
    this.follows = false;
  }
}
