// A stage as the list of cards that stand for it, each after the cards that feed it.
//
// A card has a `key`, which is also how a selection is named: 'node:17', 'kernel:3' or 'output:0'. It also has:
//   title, aside, detail, note   its text, at the top left and right and the bottom left and right
//   sources, formerSources       the keys that feed it, and those that did so only before the pass
//   signature                    equal for the cards that play one part in repeated layers
//   scope, words                 the module that it came from, and what a search looks through

const nodeKey = (id) => `node:${id}`;
const kernelKey = (index) => `kernel:${index}`;

function parseKey(key) {
  const [kind, number] = key?.split(':') ?? [];
  return {kind, number: Number(number)};
}

const wordsOf = (node) => [`%${node.id}`, node.op, node.attributes, node.name, node.type, ...node.origins];

const storedNote = (stored) => stored.map((node) => scalarOf(node) ?? node.type.replace(/^f32/, '')).join(' ');

function inputCard(node) {
  return {key: nodeKey(node.id), colour: 'port', title: node.name ?? 'input', aside: 'input', detail: node.type,
          sources: [], signature: `input ${node.type}`, words: wordsOf(node)};
}

function nodeCard(stage, node) {
  const mark = markIn(stage, node.id);
  if (node.op === 'input') return {...inputCard(node), mark};
  const operandsOf = (user) => user.operands.map((id) => nodeIn(stage, id));
  const sourcesOf = (user) => operandsOf(user).filter((operand) => !isStored(operand)).map(({id}) => nodeKey(id));
  const stored = operandsOf(node).filter(isStored);
  const before = mark === 'changed' ? sourcesOf(stage.previous.nodes.get(node.id)) : [];
  const scope = scopeOf(node.origins[0]);
  return {
    key: nodeKey(node.id), colour: colourOf(node.op), mark, scope,
    title: node.op, aside: scope, detail: node.type, note: storedNote(stored),
    sources: mark === 'removed' ? [] : sourcesOf(node),
    formerSources: mark === 'removed' ? sourcesOf(node) : before,
    signature: `${node.op} ${node.type}`, words: [node, ...stored].flatMap(wordsOf), stored: stored.map(({id}) => id),
    // A constant that a pass made shows as a change to the card that it is written on.
    ...(!mark && stored.some(({id}) => stage.marks.has(id)) && {mark: 'changed'}),
  };
}

// Puts each removed node just before the first card that used it, so that it lies beside what replaced it.
function withRemovedCards(stage, cards) {
  const position = new Map(cards.map((card, index) => [card.key, index]));
  const firstUse = new Map();
  const removed = [];
  const step = 1 / (stage.previous.order.length + 1);
  let here = cards.length;
  for (const id of stage.previous.order.toReversed()) {
    const node = stage.previous.nodes.get(id);
    if (isStored(node)) continue;
    if (stage.removals.has(id)) {
      position.set(nodeKey(id), (firstUse.get(id) ?? here) - step);
      removed.push(nodeCard(stage, node));
    }
    here = position.get(nodeKey(id)) ?? here;
    for (const operand of node.operands) firstUse.set(operand, Math.min(firstUse.get(operand) ?? here, here));
  }
  return [...cards, ...removed].sort((a, b) => position.get(a.key) - position.get(b.key));
}

// One card stands for all the launches of a fusion group, of which a GPU may have several, and goes by the busiest.
// `writers` gives the key of the card that holds each node's value so far.
function kernelCard(stage, group, writers) {
  const kernel = {...group, index: cheapest(group.members, ({flops}) => -flops).index};
  const stored = kernel.reads.map((id) => stage.nodes.get(id)).filter(isStored);
  const sources = kernel.reads.flatMap((id) => writers.get(id) ?? []);
  const {title} = kernel;
  const detail = stage.nodes.get(kernel.writes.at(-1))?.type ?? kernel.space;
  const scope = scopeOf(kernel.origins[0]);
  return {
    key: kernelKey(kernel.index), colour: kernel.colour, kernel, scope, sources, title, detail, aside: scope,
    note: costOf(kernel),
    signature: `${title} ${detail}`,
    words: [...kernel.members.flatMap(({index, name}) => [`#${index}`, name]), kernel.family, ...kernel.origins,
            ...kernel.nodes.map((id) => `%${id}`), ...[...kernel.ops, ...stored].flatMap(wordsOf)],
  };
}

// Each output follows the card that holds its value.
function withOutputCards(stage, cards, holderOf) {
  const following = new Map();
  stage.outputs.forEach((output, index) => {
    const {type} = stage.nodes.get(output.node);
    const holder = holderOf(output.node);
    const role = output.role === 'result' ? 'output' : output.role;
    if (!following.has(holder)) following.set(holder, []);
    following.get(holder).push({
      key: `output:${index}`, colour: 'port', title: output.name || role, aside: role, detail: type,
      sources: holder ? [holder] : [], signature: `${role} ${type}`, words: [role, output.name, type],
    });
  });
  return [...cards.flatMap((card) => [card, ...(following.get(card.key) ?? [])]), ...(following.get() ?? [])];
}

// A few inputs lead the graph. Many belong to its layers, as past keys and values do, and go where they are used.
function withInputCards(cards, inputs) {
  const mostLeading = 8;
  if (inputs.length <= mostLeading) return [...inputs, ...cards];
  const waiting = new Map(inputs.map((card) => [card.key, card]));
  const take = (key) => [waiting.get(key) ?? [], waiting.delete(key)][0];
  const placed = cards.flatMap((card) => [...card.sources.flatMap(take), card]);
  return [...waiting.values(), ...placed];
}

function buildCards(stage, kernels) {
  const nodes = stage.order.map((id) => stage.nodes.get(id)).filter((node) => !isStored(node));
  const inputs = nodes.filter((node) => node.op === 'input');
  const holders = new Map((stage.kernels ? inputs : nodes).map(({id}) => [id, nodeKey(id)]));
  let cards;
  if (stage.kernels) {
    cards = sumKernels(kernels, ({group}) => group).map((group) => {
      const card = kernelCard(stage, group, holders);
      group.writes.forEach((id) => holders.set(id, card.key));
      return card;
    });
  } else {
    cards = nodes.filter((node) => node.op !== 'input').map((node) => nodeCard(stage, node));
  }
  cards = withInputCards(cards, inputs.map((node) => nodeCard(stage, node)));
  cards = withOutputCards(stage, cards, (id) => holders.get(id));
  return stage.removals.size > 0 && !stage.kernels ? withRemovedCards(stage, cards) : cards;
}
