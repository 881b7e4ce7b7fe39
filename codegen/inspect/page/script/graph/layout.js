// Lays a scene out in rows from top to bottom. A box's x is that of its centre, and its y that of its top.

const cardHeight = 44;
const rowGap = 22;
const framePadding = 14;
const frameTitleHeight = 22;

// Rows lie further apart where edges travel far sideways between them.
function stackRows(rows, bands) {
  let y = 0;
  for (const band of bands) {
    if (band.layer) y += frameTitleHeight;
    band.y = y;
    for (const row of rows.slice(band.top, band.bottom + 1)) {
      const sideways = largest(row.flatMap((vertex) => vertex.above.map(({x}) => Math.abs(x - vertex.x))), 0);
      y += Math.min(sideways / 16, 40);
      for (const vertex of row) vertex.y = y;
      y += cardHeight + rowGap;
    }
    if (band.layer) y += framePadding;
  }
}

function boundsOf(vertices) {
  const x = smallest(vertices.map((vertex) => vertex.x - vertex.width / 2));
  const y = smallest(vertices.map((vertex) => vertex.y));
  return {x, y, width: largest(vertices.map((vertex) => vertex.x + vertex.width / 2)) - x,
          height: largest(vertices.map((vertex) => vertex.y)) + cardHeight - y};
}

function frameOf(band, rows, leastWidth) {
  const {x, y, width, height} = boundsOf(rows.slice(band.top, band.bottom + 1).flat());
  const spare = Math.max(leastWidth - width, 0);
  return {x: x - framePadding - spare / 2, y: y - framePadding - frameTitleHeight,
          width: width + spare + 2 * framePadding, height: height + 2 * framePadding + frameTitleHeight};
}

// Edges enter a card in the order that they come from. One that comes from straight above stays straight.
function assignEntries(box) {
  const edges = box.incoming.toSorted((a, b) => (a.last ?? a.from).x - (b.last ?? b.from).x);
  const straight = edges.findIndex((edge) => Math.abs(edge.last?.x - box.x) < 1);
  const middle = straight >= 0 ? straight : (edges.length - 1) / 2;
  const spacing = Math.min(28, box.width / (2 * edges.length));
  edges.forEach((edge, index) => { edge.entry = box.x + (index - middle) * spacing; });
}

function layOut(scene, sizes) {
  for (const box of scene.boxes) box.width = sizes.boxWidth(box);
  const rows = orderRows(buildRows(scene));
  alignRows(rows);
  stackRows(rows, scene.bands);
  scene.boxes.forEach(assignEntries);
  for (const band of scene.bands.filter(({layer}) => layer)) {
    band.frame = frameOf(band, rows, sizes.frameWidth(band.layer));
  }
  const margin = framePadding + frameTitleHeight;
  const {x, y, width, height} = rows.length > 0 ? boundsOf(rows.flat()) : {x: 0, y: 0, width: 0, height: 0};
  scene.bounds = {x: x - margin, y: y - margin, width: width + 2 * margin, height: height + 2 * margin};
  return scene;
}
