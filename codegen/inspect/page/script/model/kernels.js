// What each kernel computes, its share of the run, and how near it comes to the machine's limits.

// A kernel's nodes as they were before fusion took composites apart, so that a norm is one op and not nine.
function nodesBeforeFusion(stage) {
  const replaced = new Map(stage.removed.map(({id, into}) => [into, id]));
  const before = (id) => stage.previous.nodes.get(id) ?? stage.previous.nodes.get(replaced.get(id)) ?? [];
  return (kernel) => kernel.nodes.flatMap(before);
}

// "matmul · add×2 · gelu": what a kernel computes, without its views unless it has nothing else.
function opsSummary(nodes) {
  const working = nodes.filter((node) => colourOf(node.op) !== 'view');
  const counts = new Map();
  for (const {op} of working.length > 0 ? working : nodes) counts.set(op, (counts.get(op) ?? 0) + 1);
  return [...counts].map(([op, count]) => (count > 1 ? `${op}×${count}` : op)).join(' · ');
}

// `stage` is the last. Without a profile a kernel has no `ms` or `share`.
function buildKernels({kernels, profile}, stage) {
  const total = profile && sum(profile.kernel_ms);
  const opsOf = nodesBeforeFusion(stage);
  return kernels.map((kernel, index) => {
    const ms = profile?.kernel_ms[index];
    const ops = opsOf(kernel);
    return {...kernel, index, ops, title: opsSummary(ops) || kernel.family, colour: colourOf(kernel.family),
            ms, share: profile && (total > 0 ? ms / total : 0)};
  });
}

// The op that gives a kernel its family.
const leadingOp = ({ops, colour}) => ops.findLast(({op}) => colourOf(op) === colour) ?? ops.at(-1);

const costOf = ({ms, flops}) => (ms === undefined ? formatFlops(flops) : formatTime(ms));

// For a kernel or a sum of kernels. A share is undefined where the limit is unknown.
function ratesOf({flops, bytes, ms}, profile) {
  const rate = (amount, peak) => {
    const value = ms > 0 ? amount / ms / 1e6 : 0;
    return {value, share: peak > 0 ? value / peak : undefined};
  };
  return {compute: rate(flops, profile.peak_gflops), memory: rate(bytes, profile.peak_gbs)};
}

// Sums the kernels that have equal keys. Each sum keeps the other fields of its first kernel.
function sumKernels(kernels, keyOf) {
  const groups = new Map();
  for (const kernel of kernels) {
    const key = keyOf(kernel);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(kernel);
  }
  return [...groups.values()].map((members) => {
    const fields = ['flops', 'bytes', 'ms', 'share'].filter((field) => members[0][field] !== undefined);
    const totals = fields.map((field) => [field, sum(members.map((kernel) => kernel[field]))]);
    return {...members[0], ...Object.fromEntries(totals), members};
  });
}

// A view may be computed in several kernels, but at most one stores it.
function kernelsOfNode(kernels, id) {
  const holding = kernels.filter((kernel) => kernel.nodes.includes(id));
  return holding.sort((a, b) => b.writes.includes(id) - a.writes.includes(id));
}

// Pairs of a reason that fusion recorded, and the kernels that it kept apart from this one.
function refusalsOf(kernel, kernels, decisions) {
  const own = new Set(kernel.nodes);
  const refusals = new Map();
  for (const {first, second, reason} of decisions) {
    const [other] = own.has(first) === own.has(second) ? [] : kernelsOfNode(kernels, own.has(first) ? second : first);
    if (other) refusals.set(reason, (refusals.get(reason) ?? new Set()).add(other));
  }
  return [...refusals].map(([reason, others]) => [reason, [...others]]);
}
