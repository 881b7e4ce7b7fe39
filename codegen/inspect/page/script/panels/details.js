// The panel about what is selected: a node, a kernel, an output, or with no selection the pass and the model.

class Details {
  listing;  // which of a kernel's listings is shown; undefined for its summary

  constructor(app) { this.app = app; }

  draw() {
    const {kind, number} = parseKey(this.app.selection);
    const {stage, kernels} = this.app;
    let content;
    if (kind === 'kernel') content = this.#kernel(kernels[number]);
    else if (kind === 'node') content = this.#node(nodeIn(stage, number));
    else if (kind === 'output') content = this.#output(stage.outputs[number]);
    else content = this.#pass(stage);
    fill(byId('details'), content);
    byId('details').classList.toggle('wide', kind === 'kernel' && this.listing !== undefined);
  }

  // Goes through a kernel's summary and its listings in turn.
  nextListing() {
    const {kind, number} = parseKey(this.app.selection);
    if (kind !== 'kernel') return;
    const listings = this.#listingsOf(this.app.kernels[number]);
    this.#showListing(listings[listings.indexOf(this.listing) + 1]);
  }

  #listingsOf(kernel) {
    return Object.keys(listingNames).filter((name) => this.app.inspection.code[kernel.code]?.[name]);
  }

  #showListing(name) {
    this.listing = name;
    this.draw();
  }

  #heading(colour, title, aside) {
    return html('h2', {}, colour && swatch(colour), html('span', {}, title), html('small', {}, aside));
  }

  #nodeLink(id, stage = this.app.stage) {
    const node = nodeIn(stage, id);
    const go = () => this.app.goTo(nodeKey(id), stage);
    const text = (node.operands.length === 0 && (scalarOf(node) ?? (node.name && keepEnd(node.name, 24)))) || node.op;
    return link(go, [swatch(colourOf(node.op)), code(`%${id}`), ` ${text}`], this.app.shortType(node.type));
  }

  #kernelLink(kernel, aside = keepEnd(scopeOf(kernel.origins[0]), 22)) {
    const go = () => this.app.goTo(kernelKey(kernel.index), this.app.stages.at(-1));
    return link(go, [swatch(kernel.colour), code(`#${kernel.index}`), ` ${kernel.title}`], aside);
  }

  // Nodes of one module share a line, which may break after any slash.
  #origins(origins) {
    const modules = new Map();
    for (const origin of origins.map((text) => text.replace(gradientOrigin, '∇ $1'))) {
      const cut = origin.lastIndexOf('/') + 1;
      const module = origin.slice(0, cut);
      modules.set(module, (modules.get(module) ?? new Set()).add(origin.slice(cut)));
    }
    return section('Origins', shortList([...modules], ([module, names]) => html('p', {class: 'origin'},
        html('span', {}, module.split(/(?<=\/)/).map((part) => [part, html('wbr')])), [...names].join(', ')), 6));
  }

  #pass(stage) {
    const {inspection, kernels} = this.app;
    const tally = (counts = {}) => shortList(Object.entries(counts).sort((a, b) => b[1] - a[1]), ([name, count]) =>
      html('p', {class: 'tally'}, html('span', {}, name), html('small', {}, `× ${count}`)));
    const ports = (list) => shortList(list, ({name, type}) =>
      html('p', {class: 'tally'}, html('span', {}, name), html('small', {}, this.app.shortType(type))), 6);
    const slowest = stage.kernels && inspection.profile ? kernels.toSorted((a, b) => b.ms - a.ms).slice(0, 5) : [];
    return [this.#heading(null, stage.label, stage.previous && formatTime(stage.milliseconds)), html('div', {},
        facts(['Nodes', stage.previous ? `${stage.previous.nodes.size} → ${stage.nodes.size}` : stage.nodes.size],
              ['Kernels', stage.kernels && kernels.length],
              ['Figures at', Object.entries(inspection.sizes).map(([name, size]) => `${name}=${size}`).join(', ')]),
        section('Rules that fired', tally(stage.rules)),
        section('Rules that declined', tally(stage.declined)),
        section('Slowest kernels', slowest.map((kernel) => this.#kernelLink(kernel, formatTime(kernel.ms)))),
        section('Inputs', ports(inspection.inputs)),
        section('Outputs', ports(inspection.outputs)),
        section('State', ports(inspection.state)))];
  }

  #output({name, node, role}) {
    return [this.#heading('port', name, role), html('div', {}, section('Value', this.#nodeLink(node)))];
  }

  // What the stage's pass did to the node.
  #change(node) {
    const {stage} = this.app;
    const mark = markIn(stage, node.id);
    const line = (kind, version) =>
      html('p', {class: `diff ${kind}`}, `${markSigns[kind]}${nodeText(version)} : ${version.type}`);
    if (mark === 'changed') {
      return section(`Changed by ${stage.label}`, line('removed', stage.previous.nodes.get(node.id)),
                     line('added', node));
    }
    const {rule, into} = stage.removals.get(node.id) ?? {};
    return mark && section(`${mark} by ${stage.label}`, line(mark, node), facts(['Rule', rule]),
                           stage.nodes.has(into) && [html('p', {}, 'Its value is now that of'), this.#nodeLink(into)]);
  }

  #node(node) {
    const {inspection, stage, stages, kernels} = this.app;
    const holder = stage.nodes.has(node.id) ? stage : stage.previous;
    const users = holder.order.filter((id) => holder.nodes.get(id).operands.includes(node.id));
    const history = stages.filter((other) => markIn(other, node.id));
    const refusals = stages.flatMap((other) => other.refusals.filter((refusal) => refusal.node === node.id));
    const declined = new Set(refusals.map(({rule, reason}) => `${rule}: ${reason}`));
    const root = inspection.roots.find((entry) => entry.node === node.id);
    const last = followNode(stages, node.id, stage, stages.at(-1));
    return [this.#heading(colourOf(node.op), node.op, `%${node.id}`), html('div', {},
        facts(['Type', code(node.type)], ['Attributes', code(node.attributes)], ['Name', code(node.name)]),
        this.#change(node),
        this.#origins(node.origins),
        section('Operands', shortList(node.operands, (id) => this.#nodeLink(id))),
        section('Users', shortList(users, (id) => this.#nodeLink(id))),
        section('History', history.map((other) =>
          link(() => this.app.goTo(nodeKey(node.id), other), other.label, markIn(other, node.id)))),
        section('Rules that declined', [...declined].map((text) => html('p', {}, text))),
        section('Ends in', shortList(kernelsOfNode(kernels, last), (kernel) => this.#kernelLink(kernel)),
                root && html('p', {class: 'reason'}, `Computed once, as ${root.reason}`)))];
  }

  #speed(kernel) {
    const {profile} = this.app.inspection;
    if (!profile) return false;
    const {compute, memory} = ratesOf(kernel, profile);
    const gauge = (value, share, whole) => html('p', {class: 'gauge'}, html('b', {}, value),
        share !== undefined && [html('small', {}, `${formatShare(share)} of ${whole}`), meter(share, kernel.colour)]);
    return section('Profile', gauge(formatTime(kernel.ms), kernel.share, 'the run'),
                   gauge(`${threeDigits(compute.value)} GFLOP/s`, compute.share, 'peak arithmetic'),
                   gauge(`${threeDigits(memory.value)} GB/s`, memory.share, 'memory bandwidth'));
  }

  #kernelSummary(kernel) {
    const {inspection, kernels, stages} = this.app;
    const nodes = (ids) => shortList(ids, (id) => this.#nodeLink(id, stages.at(-1)));
    const launches = kernels.filter(({group}) => group === kernel.group);
    const sharing = kernels.filter((other) => other.code === kernel.code).length - 1;
    return html('div', {},
        facts(['Loops', [kernel.family, ' over ', code(this.app.shortType(kernel.space))]],
              ['Work', `${formatFlops(kernel.flops)}, ${formatBytes(kernel.bytes)} moved`],
              ['Code', sharing > 0 && `shared with ${counted(sharing, 'other kernel')}`]),
        this.#speed(kernel),
        launches.length > 1 && section('Launches', launches.map((launch) =>
          this.#kernelLink({...launch, title: launch.name.split('] ').at(-1)}, costOf(launch)))),
        this.#origins(kernel.origins),
        section('Computes', nodes(kernel.nodes)),
        section('Not fused with', shortList(refusalsOf(kernel, kernels, inspection.decisions), ([reason, others]) =>
          [shortList(others, (other) => this.#kernelLink(other), 2), html('p', {class: 'reason'}, reason)], 6)),
        section('Reads', nodes(kernel.reads)),
        section('Writes', nodes(kernel.writes)));
  }

  #kernel(kernel) {
    const listings = this.#listingsOf(kernel);
    if (!listings.includes(this.listing)) this.listing = undefined;
    const tab = (name) => html('button', {role: 'tab', 'data-listing': name, 'aria-selected': name === this.listing,
                                          click: () => this.#showListing(name)}, listingNames[name] ?? 'Summary');
    return [this.#heading(kernel.colour, kernel.title, `kernel ${kernel.index}`),
            html('nav', {class: 'tabs', role: 'tablist'}, [undefined, ...listings].map(tab)),
            this.listing ? drawListing(this.app.inspection.code[kernel.code][this.listing], this.listing)
                         : this.#kernelSummary(kernel)];
  }
}
