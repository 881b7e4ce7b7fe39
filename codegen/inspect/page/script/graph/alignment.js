// The layout's third step: gives each vertex its x, after Brandes and Köpf.
//
// Vertices are joined into upright columns and packed, once towards each corner, and the four results are balanced.
// Here a box lines up with boxes and a waypoint with waypoints, so a chain stays straight and a residual goes round it.

const boxGap = 26;
const laneGap = 14;
const tighteningRounds = 4;

const isWaypoint = (vertex) => !vertex.card;
const separation = (a, b) => (a.width + b.width) / 2 + (isWaypoint(a) || isWaypoint(b) ? laneGap : boxGap);

// The one or two middle neighbours that a vertex may line up with, in the row's order.
function alignable(vertex, side, opposite, place) {
  const alike = (a, b) => isWaypoint(a) === isWaypoint(b);
  let neighbours = vertex[side].filter((other) => alike(other, vertex));
  if (neighbours.length === 0) {
    neighbours = vertex[side].filter((other) => !other[opposite].some((rival) => alike(rival, other)));
  }
  neighbours.sort((a, b) => place.get(a) - place.get(b));
  return neighbours.slice((neighbours.length - 1) >> 1, (neighbours.length >> 1) + 1);
}

// Maps each vertex to the first of its column. Columns never cross, and lanes are joined before anything else.
function joinColumns(rows, side, opposite) {
  const place = new Map(rows.flatMap((row) => row.map((vertex, index) => [vertex, index])));
  const heads = new Map();
  for (const row of rows) {
    const joined = [];
    const crosses = (from, to) => joined.some(([a, b]) => (a - from) * (b - to) <= 0);
    for (const vertex of [...row.filter(isWaypoint), ...row.filter((other) => !isWaypoint(other))]) {
      const partner = alignable(vertex, side, opposite, place)
                          .find((other) => !crosses(place.get(other), place.get(vertex)));
      heads.set(vertex, partner ? heads.get(partner) : vertex);
      if (partner) joined.push([place.get(partner), place.get(vertex)]);
    }
  }
  return heads;
}

// Pushes every column as far towards the rows' start as it goes, then draws stragglers up to their neighbours.
function packColumns(rows, heads) {
  const columns = new Map([...heads.values()].map((head) => [head, {x: 0, waiting: 0, next: []}]));
  const columnOf = (vertex) => columns.get(heads.get(vertex));
  for (const row of rows) {
    for (let index = 1; index < row.length; ++index) {
      const column = columnOf(row[index]);
      columnOf(row[index - 1]).next.push({column, gap: separation(row[index - 1], row[index])});
      ++column.waiting;
    }
  }
  const placed = [...columns.values()].filter(({waiting}) => waiting === 0);
  for (const {x, next} of placed) {
    for (const {column, gap} of next) {
      column.x = Math.max(column.x, x + gap);
      if (--column.waiting === 0) placed.push(column);
    }
  }
  for (const straggler of placed.reverse().filter(({next}) => next.length > 0)) {
    straggler.x = smallest(straggler.next.map(({column, gap}) => column.x - gap));
  }
  return (vertex) => columnOf(vertex).x;
}

// The runs of vertices that ended up straight below one another.
function uprightRuns(vertices) {
  const isUpright = (vertex) => (other) => Math.abs(other.x - vertex.x) < 0.5;
  return vertices.filter((vertex) => !vertex.above.some(isUpright(vertex))).map((top) => {
    const run = [];
    for (let vertex = top; vertex; vertex = vertex.below.find(isUpright(vertex))) run.push(vertex);
    return run;
  });
}

// Packing can strand a run far from what it is joined to. This moves it back, as far as its rows have room.
function drawTogether(run, rows) {
  const members = new Set(run);
  const joined = run.flatMap(({above, below}) => [...above, ...below]).filter((vertex) => !members.has(vertex));
  const boxes = joined.filter((vertex) => !isWaypoint(vertex));
  const pulls = (boxes.length > 0 && !run.every(isWaypoint) ? boxes : joined).map(({x}) => x).sort((a, b) => a - b);
  if (pulls.length === 0) return;
  const room = (side) => smallest(run.map((vertex) => {
    const beside = rows[vertex.rank][vertex.order + side];
    return beside ? Math.max(Math.abs(beside.x - vertex.x) - separation(beside, vertex), 0) : Infinity;
  }));
  const wanted = clamp(run[0].x, pulls[(pulls.length - 1) >> 1], pulls[pulls.length >> 1]);
  const shift = clamp(wanted - run[0].x, -room(-1), room(1));
  for (const vertex of run) vertex.x += shift;
}

function alignRows(rows) {
  const vertices = rows.flat();
  const candidates = [];
  for (const [side, opposite] of [['above', 'below'], ['below', 'above']]) {
    for (const direction of [1, -1]) {
      const turned = (side === 'above' ? rows : rows.toReversed()).map((row) => direction > 0 ? row : row.toReversed());
      const xOf = packColumns(turned, joinColumns(turned, side, opposite));
      const xs = vertices.map((vertex) => direction * xOf(vertex));
      const centre = sum(xs) / xs.length;
      candidates.push(xs.map((x) => x - centre));
    }
  }
  vertices.forEach((vertex, index) => {
    const xs = candidates.map((candidate) => candidate[index]).sort((a, b) => a - b);
    vertex.x = (xs[1] + xs[2]) / 2;
  });
  // Short runs move first, so that they come to the long ones.
  const runs = uprightRuns(vertices).sort((a, b) => a.length - b.length);
  for (let round = 0; round < tighteningRounds; ++round) runs.forEach((run) => drawTogether(run, rows));
}
