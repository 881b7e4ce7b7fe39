// What is drawn of a stage: the cards of open sections, one pile for neighbouring closed layers, and the edges.

// "encoder/layer.1 – 11" for the layers from "encoder/layer.1" to "encoder/layer.11".
function pileName(layers) {
  const [first, last] = [layers[0].name, layers.at(-1).name];
  if (first === last) return first;
  const stem = first.replace(/\d+$/, '');
  return `${first} – ${last.startsWith(stem) ? last.slice(stem.length) : last}`;
}

function pileCard(layers, index) {
  const cards = layers.flatMap((layer) => layer.cards);
  const kernels = cards.flatMap((card) => card.kernel?.members ?? []);
  const changes = cards.filter((card) => card.mark).length;
  const size = counted(layers[0].size, kernels.length > 0 ? 'kernel' : 'node');
  const [total] = sumKernels(kernels, () => 0);
  const note = total ? costOf(total) : changes > 0 ? counted(changes, 'change') : '';
  return {
    key: `pile:${index}`, colour: 'pile', layers, cards, note, title: keepEnd(pileName(layers), 36),
    aside: layers.length > 1 ? `× ${layers.length}` : 'expand', detail: layers.length > 1 ? `${size} each` : size,
  };
}

// Bands lie one below the other. Each has the `cards` to draw, and the `layer` to frame them with, if any.
function buildBands(sections, isOpen, showRemoved) {
  const bands = [];
  for (let index = 0; index < sections.length;) {
    const section = sections[index];
    if (!section.stack || isOpen(section)) {
      const cards = section.cards.filter((card) => showRemoved || card.mark !== 'removed');
      bands.push({cards, layer: section.stack && section});
      ++index;
    } else {
      const first = index;
      while (sections[index]?.stack === section.stack && !isOpen(sections[index])) ++index;
      bands.push({cards: [pileCard(sections.slice(first, index), first)]});
    }
  }
  return bands.filter((band) => band.cards.length > 0);
}

// A box is a card with a place. `boxOf` also gives, for the key of a hidden card, the pile that it is in.
function buildScene(sections, isOpen, showRemoved) {
  const boxes = [];
  const boxOf = new Map();
  const bands = buildBands(sections, isOpen, showRemoved).map(({cards, layer}) => {
    const band = {layer};
    band.boxes = cards.map((card) => {
      const box = {card, band, index: boxes.length, incoming: [], outgoing: []};
      for (const {key} of [card, ...(card.cards ?? [])]) boxOf.set(key, box);
      boxes.push(box);
      return box;
    });
    return band;
  });

  // A pass may swap two nodes. The former edge would then point upwards, and is left out.
  const edges = [];
  const connect = (key, to, former) => {
    const from = boxOf.get(key);
    if (!from || from.index >= to.index || to.incoming.some((edge) => edge.from === from)) return;
    const edge = {from, to, former};
    edges.push(edge);
    from.outgoing.push(edge);
    to.incoming.push(edge);
  };
  for (const box of boxes) {
    const cards = box.card.cards ?? [box.card];
    cards.flatMap((card) => card.sources).forEach((key) => connect(key, box, false));
    if (showRemoved) box.card.formerSources?.forEach((key) => connect(key, box, true));
  }
  return {bands, boxes, boxOf, edges};
}
