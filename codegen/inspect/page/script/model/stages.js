// The graph after each pass, rebuilt from the changes that the inspection lists.

// A stage has the pass's own fields, and:
//   nodes     id -> node
//   order     every id, operands first
//   marks     id -> 'added' or 'changed'
//   removals  id -> {node, rule, into}, for the nodes of the stage before that this one lacks
//   kernels   whether it is drawn as kernels rather than nodes
function buildStages(inspection) {
  const stages = [];
  for (const pass of inspection.passes) {
    const previous = stages.at(-1);
    const nodes = new Map(previous?.nodes);
    const removals = new Map();
    for (const removal of pass.removed) {
      removals.set(removal.id, {...removal, node: nodes.get(removal.id)});
      nodes.delete(removal.id);
    }
    for (const node of [...pass.added, ...pass.changed, ...pass.relabelled]) nodes.set(node.id, node);

    const marks = new Map(pass.changed.map((node) => [node.id, 'changed']));
    if (previous) pass.added.forEach((node) => marks.set(node.id, 'added'));
    const order = pass.order ?? previous.order;
    const kernels = pass.name === 'fuse' && inspection.kernels.length > 0;
    stages.push({...pass, index: stages.length, previous, nodes, order, marks, removals, kernels});
  }
  return stages;
}

// Also finds a node that the stage's pass removed.
const nodeIn = (stage, id) => stage.nodes.get(id) ?? stage.removals.get(id)?.node;
const markIn = (stage, id) => (stage.removals.has(id) ? 'removed' : stage.marks.get(id));

function changeCounts(stage) {
  const added = stage.previous ? stage.added.length : 0;
  return {added, changed: stage.changed.length, removed: stage.removed.length};
}

// What stands for a node of one stage in another: itself, what replaced it, or what it replaced. Undefined if
// nothing does. One that `to` removed stands for itself where it is still drawn.
function followNode(stages, id, from, to) {
  for (const stage of stages.slice(from.index, to.index + 1)) {
    if (stage.removals.has(id) && (stage !== to || to.kernels)) id = stage.removals.get(id).into;
  }
  for (const stage of stages.slice(to.index + 1, from.index + 1).reverse()) {
    if (id !== undefined && !stage.previous.nodes.has(id)) id = stage.removed.findLast(({into}) => into === id)?.id;
  }
  return nodeIn(to, id) ? id : undefined;
}

function nodeText(node) {
  return [node.op, ...node.operands.map((id) => `%${id}`), node.attributes].filter(Boolean).join(' ');
}

// Constants and state are written on the cards that use them.
const isStored = (node) => node.op === 'constant' || node.op === 'state';

const scalarOf = (node) => (node.op === 'constant' && node.type.endsWith('[]') ? node.attributes : undefined);

// The classes of colour, which ops share with the kernel families that they give rise to.
const colourPatterns = [
  ['matmul', /^(matmul|conv|convolution)$/],
  ['attention', /^attention$/],
  ['rows', /^(rows|sum|prod|max|min|argmax|argmin|(log_)?softmax|(layer|rms)_norm)$/],
  ['indexing', /^(gather.*|scatter.*|scan|linear_scan|cumsum|cumprod|(arg)?sort|truncate|host.*)$/],
  ['view', /^(reshape|permute|broadcast|slice|windows|pad|concat|iota|dim_value|constant|state|input|detach)$/],
];
const colourOf = (name) => colourPatterns.find(([, pattern]) => pattern.test(name))?.[0] ?? 'pointwise';
