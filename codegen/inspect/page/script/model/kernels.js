// Each kernel's figures: its share of the run, and how near it comes to the machine's limits.

// Adds to each kernel its `index` and `colour`, and with a profile its `ms` and `share`.
function buildKernels({kernels, profile}) {
  const total = profile && sum(profile.kernel_ms);
  return kernels.map((kernel, index) => {
    const ms = profile?.kernel_ms[index];
    return {...kernel, index, colour: colourOf(kernel.family), ms, share: profile && (total > 0 ? ms / total : 0)};
  });
}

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
    const total = (field) => sum(members.map((kernel) => kernel[field] ?? 0));
    const totals = Object.fromEntries(['flops', 'bytes', 'ms', 'share'].map((field) => [field, total(field)]));
    return {...members[0], ...totals, members};
  });
}

// A view may be computed in several kernels, but at most one stores it.
function kernelsOfNode(kernels, id) {
  const holding = kernels.filter((kernel) => kernel.nodes.includes(id));
  return holding.sort((a, b) => b.writes.includes(id) - a.writes.includes(id));
}

// Fusion's refusals that concern a kernel, each with the node and the kernel on the other side.
function refusalsOf(kernel, kernels, decisions) {
  const own = new Set(kernel.nodes);
  return decisions.filter(({first, second}) => own.has(first) !== own.has(second)).map(({first, second, reason}) => {
    const node = own.has(first) ? second : first;
    return {node, other: kernelsOfNode(kernels, node)[0], reason};
  });
}
