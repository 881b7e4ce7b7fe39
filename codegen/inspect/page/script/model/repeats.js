// Finds repeated layers from the graph's structure, so it works whatever an exporter named its nodes.
//
// Cards lie in the order that the model computes them, where a stack of layers is one stretch of signatures that
// repeats. No path leaves such a stretch and comes back, so collapsing it never makes a cycle.

const longestLayer = 4000;  // in cards; bounds the search
const fewestHidden = 10;    // a collapse that hides fewer cards is not worth a click

// Every longest stretch that repeats with some period. One of two periods or more covers a multiple of the
// period, so only those places are tried.
function periodicStretches(symbols) {
  const stretches = [];
  for (let period = 1; period <= Math.min(symbols.length / 2, longestLayer); ++period) {
    for (let at = 0; at + period < symbols.length; at += period) {
      let [start, end] = [at, at];
      while (end + period < symbols.length && symbols[end] === symbols[end + period]) ++end;
      while (start > 0 && symbols[start - 1] === symbols[start - 1 + period]) --start;
      if (end - start >= period) stretches.push({start, end: end + period, period});
      at += Math.floor((end - at) / period) * period;
    }
  }
  return stretches;
}

const hiddenBy = ({start, end, period}) => (Math.floor((end - start) / period) - 1) * period;

// Takes the stretch that hides most, then the best of what is left beside it, and so on.
function chooseStretches(stretches) {
  const chosen = [];
  for (;;) {
    stretches = stretches.filter((stretch) => hiddenBy(stretch) >= fewestHidden);
    const best = cheapest(stretches, (stretch) => -hiddenBy(stretch));
    if (!best) return chosen.sort((a, b) => a.start - b.start);
    chosen.push(best);
    stretches = stretches.flatMap((stretch) => [{...stretch, end: Math.min(stretch.end, best.start)},
                                                {...stretch, start: Math.max(stretch.start, best.end)}]);
  }
}

// For each position, how many values made before it are used from it on.
function crossingValues(cards) {
  const lastUse = new Map();
  cards.forEach((card, index) => card.sources.forEach((key) => lastUse.set(key, index)));
  const ending = new Array(cards.length).fill(0);
  lastUse.forEach((index) => ++ending[index]);
  const counts = [0];
  cards.forEach((card, index) => counts.push(counts[index] + lastUse.has(card.key) - ending[index]));
  return counts;
}

// "encoder/layer.3" and "encoder/layer.3/heads.0" for "encoder/layer.3/heads.0/query".
function numberedPrefixes(scope = '') {
  return [...scope.matchAll(/\d+(?=[/.]|$)/g)].map((match) => scope.slice(0, match.index + match[0].length));
}

// The innermost numbered module that more than half of the cards came from, and how many did.
function commonModule(cards) {
  const counts = new Map();
  for (const prefix of cards.flatMap((card) => numberedPrefixes(card.scope))) {
    counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
  }
  const common = [...counts].filter(([, count]) => count > cards.length / 2);
  const [name, count = 0] = cheapest(common, ([prefix]) => -prefix.length) ?? [];
  return {name, count};
}

// A stretch repeats from any of its cards on. A layer starts where its cards are most nearly those of one module,
// and then where the fewest values pass from layer to layer.
function layerStart(cards, crossing, {start, end, period}) {
  const starts = Array.from({length: Math.min(period, end - start - 2 * period + 1)}, (_, index) => start + index);
  const narrowest = smallest(starts.map((at) => crossing[at + period]));
  const narrow = starts.filter((at) => crossing[at + period] <= narrowest + 2);
  return cheapest(narrow, (at) => {
    const strays = period - commonModule(cards.slice(at + period, at + 2 * period)).count;
    const layers = Math.floor((end - at) / period);
    return (strays * 4 + crossing[at + period]) * 2 - layers;
  });
}

function nameLayers(layers) {
  const names = layers.map((layer) => commonModule(layer.cards).name);
  const named = names.every(Boolean) && new Set(names).size === names.length;
  layers.forEach((layer, index) => {
    layer.module = named ? names[index] : undefined;
    layer.name = layer.module ?? `repeat ${index + 1}`;
  });
}

// Whether nearly all of a layer is also in a section, as it is when a model's first layer differs a little.
function resembles(layer, section) {
  const spare = new Map();
  for (const {signature} of section?.cards ?? []) spare.set(signature, (spare.get(signature) ?? 0) + 1);
  const matched = layer.cards.filter(({signature}) =>
    spare.get(signature) > 0 && spare.set(signature, spare.get(signature) - 1));
  return matched.length >= 0.8 * layer.cards.length;
}

// One layer of each stack starts open, unless a neighbour already shows what they are like.
function chooseOpenLayers(sections) {
  sections.forEach((section, index) => {
    if (section !== section.stack?.[0]) return;
    const neighbours = [sections[index - 1], sections[index + section.stack.length]];
    section.startsOpen = !neighbours.some((other) => !other?.stack && resembles(section, other));
  });
}

// Cuts the cards into sections. One that is a repeated layer has a `name`, and its `stack`: the list of all the
// layers that are like it. Removed cards go with the card that follows them.
function findSections(allCards) {
  const cards = allCards.filter((card) => card.mark !== 'removed');
  const position = new Map(allCards.map((card, index) => [card, index]));
  const boundary = (at) => (at === 0 ? 0 : position.get(cards[at - 1]) + 1);
  const crossing = crossingValues(cards);
  const symbols = new Map(cards.map((card, index) => [card.signature, index]));

  const sections = [];
  let done = 0;
  const cut = (end, fields) => {
    if (end > done) sections.push({cards: allCards.slice(done, end), ...fields});
    done = end;
    return sections.at(-1);
  };
  for (const stretch of chooseStretches(periodicStretches(cards.map((card) => symbols.get(card.signature))))) {
    const start = layerStart(cards, crossing, stretch);
    const stack = [];
    cut(boundary(start));
    for (let end = start + stretch.period; end <= stretch.end; end += stretch.period) {
      stack.push(cut(boundary(end), {stack, size: stretch.period}));
    }
    nameLayers(stack);
  }
  cut(allCards.length);
  chooseOpenLayers(sections);
  return sections;
}
