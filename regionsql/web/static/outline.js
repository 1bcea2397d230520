// A label map: which region lies under a point, and a region's outline as an SVG path.

const STEPS = [[1, 0], [0, 1], [-1, 0], [0, -1]];
// For each side of a pixel, walked clockwise: the corner where it starts.
const STARTS = [[0, 0], [1, 0], [1, 1], [0, 1]];

export class LabelMap {
  constructor({ columns, rows, values, lengths }) {
    Object.assign(this, { columns, rows, labels: new Int16Array(columns * rows), paths: new Map() });
    let at = 0;
    values.forEach((label, run) => this.labels.fill(label, at, (at += lengths[run])));
  }

  get(x, y) {
    return x < 0 || y < 0 || x >= this.columns || y >= this.rows ? -1 : this.labels[y * this.columns + x];
  }

  at(fx, fy) {
    return this.get(Math.floor(fx * this.columns), Math.floor(fy * this.rows));
  }

  // The region's own pixel nearest to its centroid, which may itself lie in a hole.
  anchor({ label, cx, cy }) {
    let best = [cx, cy], least = Infinity;
    for (let y = 0; y < this.rows; y += 3) {
      for (let x = 0; x < this.columns; x += 3) {
        if (this.get(x, y) !== label) continue;
        const cramped = STEPS.filter(([dx, dy]) => this.get(x + 9 * dx, y + 9 * dy) !== label).length;
        const cost = Math.hypot(x / this.columns - cx, y / this.rows - cy) + cramped;
        if (cost < least) [best, least] = [[x / this.columns, y / this.rows], cost];
      }
    }
    return best;
  }

  path(label) {
    if (!this.paths.has(label)) this.paths.set(label, this.loops(label).map(smoothed).join(""));
    return this.paths.get(label);
  }

  loops(label) {
    const loops = [], walked = new Uint8Array(this.labels.length);
    for (let start = 0; start < this.labels.length; start++) {
      if (this.labels[start] !== label || walked[start] || this.labels[start - this.columns] === label) continue;
      let x = start % this.columns, y = Math.floor(start / this.columns), side = 0;
      const loop = [];
      do {
        if (side === 0) walked[y * this.columns + x] = 1;
        loop.push([x + STARTS[side][0], y + STARTS[side][1]]);
        const [dx, dy] = STEPS[side], [ox, oy] = STEPS[(side + 3) % 4];
        if (this.get(x + dx, y + dy) !== label) side = (side + 1) % 4;
        else if (this.get(x + dx + ox, y + dy + oy) !== label) [x, y] = [x + dx, y + dy];
        else [x, y, side] = [x + dx + ox, y + dy + oy, (side + 3) % 4];
      } while (side !== 0 || y * this.columns + x !== start);
      loops.push(loop);
    }
    return loops;
  }
}

// A running mean of four corners takes out the pixel steps.
function smoothed(loop) {
  const span = loop.length > 12 ? 4 : 1;
  const mean = (from, axis) => {
    let total = 0;
    for (let step = 0; step < span; step++) total += loop[(from + step) % loop.length][axis];
    return total / span;
  };
  return `M${loop.map((_, place) => `${mean(place, 0)},${mean(place, 1)}`).join("L")}Z`;
}
