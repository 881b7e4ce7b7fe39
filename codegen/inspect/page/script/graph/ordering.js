// The layout's second step: orders each row so that few edges cross.

const orderingSweeps = 8;

const numberRow = (row) => row.forEach((vertex, index) => { vertex.order = index; });

// The crossings between the edges of two vertices on one side of their row, if `left` is left of `right`.
function crossingsOf(left, right, side) {
  let count = 0;
  for (const a of left[side]) for (const b of right[side]) count += a.order > b.order;
  return count;
}

function countCrossings(rows) {
  let count = 0;
  for (const row of rows) {
    for (let right = 1; right < row.length; ++right) {
      for (let left = 0; left < right; ++left) count += crossingsOf(row[left], row[right], 'above');
    }
  }
  return count;
}

// Sorts by the mean place of the neighbours. A vertex that has none on that side stays where it is.
function sortByNeighbours(row, side) {
  const centre = (vertex) => sum(vertex[side].map(({order}) => order)) / vertex[side].length;
  const moving = row.filter((vertex) => vertex[side].length > 0);
  const places = moving.map(({order}) => order);
  moving.sort((a, b) => centre(a) - centre(b)).forEach((vertex, index) => { row[places[index]] = vertex; });
  numberRow(row);
}

function swapNeighbours(row) {
  const cost = (left, right) => crossingsOf(left, right, 'above') + crossingsOf(left, right, 'below');
  for (let index = 1; index < row.length; ++index) {
    const [left, right] = [row[index - 1], row[index]];
    if (cost(right, left) < cost(left, right)) [row[index - 1], row[index]] = [right, left];
  }
  numberRow(row);
}

function orderRows(rows) {
  rows.forEach(numberRow);
  let best = {crossings: Infinity, rows};
  for (let sweep = 0; sweep < orderingSweeps && best.crossings > 0; ++sweep) {
    const downwards = sweep % 2 === 0;
    for (const row of downwards ? rows : rows.toReversed()) sortByNeighbours(row, downwards ? 'above' : 'below');
    rows.forEach(swapNeighbours);
    const crossings = countCrossings(rows);
    if (crossings < best.crossings) best = {crossings, rows: rows.map((row) => [...row])};
  }
  best.rows.forEach(numberRow);
  return best.rows;
}
