// The layout's first step: gives each box a row, and each long edge a waypoint in every row that it passes.

// Edges beyond these limits cannot be followed by eye. A backward pass's saved values make many such.
const mostLanes = 4;
const longestLane = 48;  // in rows, from one of its users to the next

// A branch that is at most this much shorter than its siblings starts level with them, as V does with Q and K.
const mostSlack = 6;

// A box goes as high as its sources allow. Then it sinks towards its users, unless that would lengthen edges. A
// `loose` one has nothing above it but what sinks along with it.
function assignRanks(bands) {
  let top = 0;
  for (const band of bands) {
    for (const box of band.boxes) {
      box.rank = largest(box.incoming.map(({from}) => from.rank + 1), top);
      box.loose = box.incoming.every(({from}) => from.band === band && from.loose && from.outgoing.length === 1);
    }
    const bottom = largest(band.boxes.map((box) => box.rank));
    for (const box of band.boxes.toReversed()) {
      const {incoming, outgoing} = box;
      const lowest = smallest(outgoing.filter(({to}) => to.band === band).map(({to}) => to.rank - 1), bottom);
      const isNear = (source) => source.band === band && box.rank - source.rank <= mostSlack;
      const holding = incoming.filter(({from}) => isNear(from) && !from.loose);
      const gains = box.loose || (outgoing.length >= holding.length && lowest - box.rank > mostSlack);
      if (gains && outgoing.length > 0) box.rank = lowest;
    }
    [band.top, band.bottom] = [top, bottom];
    top = bottom + 1;
  }
  return top;
}

// The edges that leave one box share a lane. Shorter edges get lanes first; one that finds no room is `distant`,
// and is drawn only while one of its ends is selected.
function assignLanes(edges, rankCount) {
  const lanes = new Array(rankCount).fill(0);
  const span = (edge) => edge.to.rank - edge.from.rank;
  for (const edge of edges.toSorted((a, b) => span(a) - span(b))) {
    const {from, to} = edge;
    const first = (from.laneEnd ?? from.rank) + 1;
    const isCrowded = span(edge) > 4 && lanes.slice(first, to.rank).some((count) => count >= mostLanes);
    edge.distant = isCrowded || to.rank - first > longestLane;
    if (edge.distant) continue;
    for (let rank = first; rank < to.rank; ++rank) ++lanes[rank];
    from.laneEnd = to.rank - 1;
  }
}

// Rows of vertices, which are boxes and waypoints. Each lists its neighbours in the rows `above` and `below`.
function buildRows({bands, boxes, edges}) {
  const rows = Array.from({length: assignRanks(bands)}, () => []);
  assignLanes(edges, rows.length);
  const link = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  for (const box of boxes) rows[box.rank].push(Object.assign(box, {above: [], below: [], lane: [box]}));
  for (const edge of edges.filter(({distant}) => !distant)) {
    const {lane, rank} = edge.from;
    while (rank + lane.length < edge.to.rank) {
      const waypoint = {rank: rank + lane.length, width: 0, above: [], below: []};
      link(lane.at(-1), waypoint);
      rows[waypoint.rank].push(waypoint);
      lane.push(waypoint);
    }
    edge.last = lane[edge.to.rank - rank - 1];
    link(edge.last, edge.to);
  }
  return rows;
}
