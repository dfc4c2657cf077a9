// Points are [x, y, z] in mm. A pose is the upper three rows of its matrix, as 12 numbers.

export const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];

export const plus = (a, b, times = 1) => [a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]];
export const minus = (a, b) => plus(a, b, -1);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const between = (a, b, share) => plus(a, minus(b, a), share);
export const middle = (points) => points.reduce((sum, point) => plus(sum, point, 1 / points.length), [0, 0, 0]);
export const unit = (v) => plus([0, 0, 0], v, 1 / (Math.hypot(...v) || 1));
export const origin = (pose) => [pose[3], pose[7], pose[11]];

const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

export const placed = (pose, [x, y, z]) =>
  [0, 4, 8].map((row) => pose[row] * x + pose[row + 1] * y + pose[row + 2] * z + pose[row + 3]);

export const joined = (outer, inner) =>
  outer.map((_, at) => {
    const column = at % 4,
      row = at - column;
    const turned = outer[row] * inner[column] + outer[row + 1] * inner[column + 4] + outer[row + 2] * inner[column + 8];
    return column === 3 ? turned + outer[at] : turned;
  });

// The least and the greatest of each coordinate.
export const bounds = (points) =>
  [Math.min, Math.max].map((extreme) =>
    points.reduce((found, point) => found.map((value, axis) => extreme(value, point[axis]))),
  );

// Of a prism whose corners are a lower and an upper one in turn: both ends, then the sides. Normals point outward.
export function prismFaces(corners) {
  const centre = middle(corners),
    at = (index) => corners[index % corners.length];
  const ends = [0, 1].map((side) => corners.filter((_, index) => index % 2 === side));
  const sides = ends[0].map((_, step) => [at(2 * step), at(2 * step + 1), at(2 * step + 3), at(2 * step + 2)]);
  return [...ends, ...sides].map((points) => {
    const third = Math.floor(points.length / 3),
      [a, b, c] = [points[0], points[third], points[2 * third]];
    const across = cross(minus(b, a), minus(c, a)),
      outward = dot(across, minus(a, centre)) < 0 ? -1 : 1;
    return { points, normal: plus([0, 0, 0], unit(across), outward) };
  });
}

export const heightOver = ({ points, normal }, point) => dot(normal, minus(point, points[0]));

// The convex hull of points on the screen, by Andrew's monotone chain.
export function outline(points) {
  const sorted = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const turnsLeft = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0]);
  const half = (list) =>
    list
      .reduce((chain, point) => {
        while (chain.length > 1 && !turnsLeft(chain.at(-2), chain.at(-1), point)) chain.pop();
        return [...chain, point];
      }, [])
      .slice(0, -1);
  return [...half(sorted), ...half(sorted.reverse())];
}
