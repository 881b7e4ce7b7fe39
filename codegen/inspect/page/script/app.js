// The page's state, which is a stage, a view and a selection, and what changes it.

class App {
  view = 'graph';
  selection;  // a card's key

  constructor(inspection) {
    this.inspection = inspection;
    this.stages = buildStages(inspection);
    this.kernels = buildKernels(inspection, this.stages.at(-1));
    this.shortName = sizeShortener(Object.keys(inspection.sizes));
    this.shortType = (type) => shortenType(this.shortName(type));
    this.graph = new GraphView(this);
    this.views = {graph: this.graph};
    if (this.kernels.length > 0) {
      Object.assign(this.views, {kernels: new KernelTable(this), arena: new ArenaChart(this)});
    }
    this.details = new Details(this);
    this.search = new Search(this);

    this.#drawHeader();
    drawPassList(this);
    bindKeys(this);
    for (const tab of byId('views').children) {
      tab.hidden = !this.views[tab.dataset.view];
      tab.addEventListener('click', () => this.showView(tab.dataset.view));
    }
    byId('theme').addEventListener('click', () => this.toggleTheme());
    const darkness = matchMedia('(prefers-color-scheme: dark)');
    document.documentElement.classList.toggle('dark', darkness.matches);
    this.#restore();
    addEventListener('hashchange', () => this.#restore());
  }

  #drawHeader() {
    const {name, target, sizes, profile, weight_bytes: weights, arena} = this.inspection;
    const [total] = sumKernels(this.kernels, () => 0);
    document.title = `${visible(name)} · Sinter`;
    fill(byId('model'), html('span', {}, name), html('small', {}, target));
    const at = this.shortName(Object.entries(sizes).map((size) => size.join(' ')).join(', '));
    const figures = total ? [['run', profile && formatTime(profile.run_ms)], ['kernels', this.kernels.length],
                             ['arithmetic', formatFlops(total.flops)], ['moved', formatBytes(total.bytes)],
                             ['weights', formatBytes(weights)], ['arena', formatBytes(arena.bytes)],
                             ['at sizes', at]] : [];
    fill(byId('totals'), figures.map(([label, value]) =>
      Boolean(value) && html('div', {}, html('dt', {}, label), html('dd', {}, value))));
  }

  // The address holds the state, as in #pass=recognize&select=node:17, so a link or a reload comes back to it.
  #remember() {
    const fields = {pass: this.stage.label, view: this.view !== 'graph' && this.view, select: this.selection};
    const text = Object.entries(fields).filter(([, value]) => value).map((field) => field.join('=')).join('&');
    clearTimeout(this.remembering);
    // Browsers limit how often this may be done, and a key that is held down would pass the limit.
    this.remembering = setTimeout(() => history.replaceState(null, '', `#${text}`), 150);
  }

  #restore() {
    const fields = new URLSearchParams(location.hash.slice(1));
    this.showStage(this.stages.find(({label}) => label === fields.get('pass')) ?? this.stages.at(-1));
    this.select(fields.get('select') ?? undefined);
    this.showView(fields.get('view') ?? 'graph');
  }

  #exists(key) {
    const {kind, number} = parseKey(key);
    const {stage} = this;
    return Boolean(kind === 'node' ? nodeIn(stage, number) : kind === 'output' ? stage.outputs[number]
                 : kind === 'kernel' ? stage.kernels && this.kernels[number] : kind === 'pile');
  }

  // What stands in one stage for a card of another.
  #follow(key, from, to) {
    const {kind, number} = parseKey(key);
    if (kind === 'output' || from === to) return key;
    if (kind !== 'node' && kind !== 'kernel') return undefined;
    const id = followNode(this.stages, kind === 'kernel' ? leadingOp(this.kernels[number])?.id : number, from, to);
    const [kernel] = to.kernels ? kernelsOfNode(this.kernels, id) : [];
    return kernel ? kernelKey(kernel.index) : id === undefined ? undefined : nodeKey(id);
  }

  // The graph is measured as it is drawn, so it has to be in sight meanwhile.
  #enter(stage) {
    const [from, view] = [this.stage, this.view];
    this.stage = stage;
    this.showView('graph');
    this.graph.showStage(stage, (key) => this.#follow(key, from, stage));
    this.search.update();
    this.showView(view);
  }

  showStage(stage) {
    const selection = this.#follow(this.selection, this.stage, stage);
    this.selection = undefined;
    this.showView('graph');
    this.goTo(selection, stage);
  }

  step(count) {
    const stage = this.stages[this.stage.index + count];
    if (stage) this.showStage(stage);
  }

  goTo(key, stage) {
    if (stage !== this.stage) this.#enter(stage);
    this.select(key);
  }

  select(key) {
    this.selection = this.#exists(key) ? key : undefined;
    this.details.draw();
    if (this.view === 'graph') this.graph.select(this.selection);
    else this.views[this.view].highlight();
    drawChangeBar(this);
    this.#remember();
  }

  showView(name) {
    if (!Object.hasOwn(this.views, name)) return;
    const changed = name !== this.view;
    this.view = name;
    for (const tab of byId('views').children) {
      tab.setAttribute('aria-selected', tab.dataset.view === name);
      byId(tab.dataset.view).hidden = tab.dataset.view !== name;
    }
    if (!changed) return;
    if (name !== 'graph') this.views[name].draw();
    this.select(this.selection);
  }

  toggleRemoved() {
    this.graph.toggleRemoved();
    this.search.update();
    drawChangeBar(this);
  }

  toggleTheme() {
    document.documentElement.classList.toggle('dark');
    this.graph.highlight();
  }
}

new App(JSON.parse(byId('inspection').textContent));
