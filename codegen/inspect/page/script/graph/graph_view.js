// The graph of one stage: which layers are open, what is highlighted, and where the view is.

class GraphView {
  showRemoved = true;
  #allOpen = false;
  #stages = new Map();  // stage -> {cards, sections, toggled}
  #sizes = new TextSizes();
  #hits = new Set();
  #selected;

  constructor(app) {
    this.app = app;
    this.viewport = new Viewport(byId('canvas'), byId('drawing'), {
      moved: () => this.minimap.draw(),
      clicked: (element) => this.activate(element.closest('[data-key]')?.dataset.key),
    });
    this.minimap = new Minimap(byId('minimap'), this.viewport);
    byId('zoom-in').addEventListener('click', () => this.viewport.zoom(1.25));
    byId('zoom-out').addEventListener('click', () => this.viewport.zoom(0.8));
    byId('fit').addEventListener('click', () => this.viewport.showAll());
    byId('expand').addEventListener('click', () => this.toggleAll());

    // The middle of the view stays the middle when a panel changes its width.
    let width;
    new ResizeObserver(() => {
      if (this.viewport.width === 0) return;
      this.viewport.pan((this.viewport.width - (width ?? this.viewport.width)) / 2, 0);
      width = this.viewport.width;
      this.#revealSelected();
    }).observe(byId('graph'));
  }

  get cards() { return this.current.cards; }

  // `toggled` holds the layers that the user has opened or closed.
  #isOpen(layer) { return (this.#allOpen || layer.startsOpen === true) !== this.current.toggled.has(layer); }

  #toggle(layer) {
    if (!this.current.toggled.delete(layer)) this.current.toggled.add(layer);
  }

  // Whether it had to open a layer.
  #open(key) {
    const layer = this.current.sections.find(({stack, cards}) => stack && cards.some((card) => card.key === key));
    if (!layer || this.#isOpen(layer)) return false;
    this.#toggle(layer);
    return true;
  }

  // The cards in sight with their places on the screen: the selected one, then from the middle outwards.
  #anchors() {
    const {width, height} = this.viewport;
    const distance = ({key, at}) => (key === this.#selected ? 0 : Math.hypot(at.x - width / 2, at.y - height / 2));
    return (this.scene?.boxes ?? [])
        .map((box) => ({key: (box.card.cards?.[0] ?? box.card).key, at: this.viewport.toScreen(box),
                        open: !box.card.layers}))
        .filter(({at}) => at.y > -cardHeight && at.y < height)
        .sort((a, b) => distance(a) - distance(b));
  }

  // Keeps the first anchor that is still there at its place on the screen.
  #redraw(anchors) {
    const {sections} = this.current;
    this.scene = layOut(buildScene(sections, (layer) => this.#isOpen(layer), this.showRemoved), this.#sizes);
    drawScene(byId('drawing'), this.scene, largest(this.cards.map(({kernel}) => kernel?.ms ?? 0)));
    this.viewport.bounds = this.scene.bounds;
    const anchor = anchors.find(({key}) => this.scene.boxOf.has(key));
    if (anchor) this.viewport.place(this.scene.boxOf.get(anchor.key), anchor.at);
    else this.viewport.showTop(this.scene.boxes);
    byId('expand').hidden = !sections.some(({stack}) => stack);
    fill(byId('expand'), this.#allOpen ? 'Collapse layers' : 'Expand layers');
    this.highlight();
  }

  // `follow` gives the key in the new stage for one in the old, so the same part of the model stays in sight.
  showStage(stage, follow) {
    const anchors = this.#anchors().map((anchor) => ({...anchor, key: follow(anchor.key)}));
    if (!this.#stages.has(stage)) {
      const cards = buildCards(stage, this.app.kernels);
      for (const card of cards) card.detail = this.app.shortType(card.detail);
      this.#stages.set(stage, {cards, sections: findSections(cards), toggled: new Set()});
    }
    this.current = this.#stages.get(stage);
    const keys = new Set(this.cards.filter((card) => this.showRemoved || card.mark !== 'removed').map(({key}) => key));
    const kept = anchors.filter(({key}) => keys.has(key));
    if (kept[0]?.open) this.#open(kept[0].key);
    this.#redraw(kept);
  }

  toggleAll() {
    const anchors = this.#anchors();
    this.#allOpen = !this.#allOpen;
    this.#stages.forEach(({toggled}) => toggled.clear());
    this.#redraw(anchors);
  }

  toggleRemoved() {
    this.showRemoved = !this.showRemoved;
    this.#redraw(this.#anchors());
  }

  // What a click or Enter does: a pile opens its first layer, a frame closes, and a card is selected.
  activate(key) {
    const {kind, number} = parseKey(key);
    if (kind !== 'pile' && kind !== 'frame') return this.app.select(key);
    const box = kind === 'pile' ? this.scene.boxOf.get(key) : this.scene.bands[number].boxes[0];
    if (!box) return undefined;
    const layer = box.card.layers?.[0] ?? box.band.layer;
    const first = kind === 'pile' ? layer.cards.find((card) => card.mark !== 'removed') : box.card;
    this.#toggle(layer);
    this.#redraw([{key: first.key, at: this.viewport.toScreen(box)}]);
    return this.#selected === key ? this.app.select(first.key) : undefined;
  }

  // The card that shows a key: its own, that of its kernel, or for a constant the first that it is written on.
  #shownKey(key) {
    const {kind, number} = parseKey(key);
    if (kind === 'kernel') return this.cards.find(({kernel}) => kernel?.group === this.app.kernels[number].group).key;
    if (kind !== 'node' || this.cards.some((card) => card.key === key)) return key;
    const shows = ({stored, kernel}) => [stored, kernel?.nodes, kernel?.reads].some((ids) => ids?.includes(number));
    return this.cards.find(shows)?.key;
  }

  select(key) {
    this.#selected = this.#shownKey(key);
    if (this.#open(this.#selected)) this.#redraw(this.#anchors());
    else this.highlight();
    this.#revealSelected();
  }

  #revealSelected() {
    const box = this.scene.boxOf.get(this.#selected);
    if (box) this.viewport.reveal(box);
  }

  showHits(cards) {
    this.#hits = new Set(cards.map(({key}) => key));
    this.highlight();
  }

  highlight() {
    const {boxes, boxOf, edges} = this.scene;
    const selected = boxOf.get(this.#selected);
    const hit = new Set([...this.#hits].map((key) => boxOf.get(key)));
    for (const box of boxes) {
      box.element.classList.toggle('selected', box === selected);
      box.element.classList.toggle('hit', hit.has(box));
    }
    for (const edge of edges) {
      const touches = edge.from === selected || edge.to === selected;
      edge.element.classList.toggle('selected', touches);
      // Edges share lanes, so a selected one has to lie on top of the others.
      if (touches) edge.element.parentNode.append(edge.element);
    }
    const plain = this.cards.some(({mark}) => mark) || hit.size > 0;
    this.minimap.show(boxes, (box) => {
      if (box === selected || hit.has(box)) return 'accent';
      return (hit.size === 0 && box.card.mark) || (plain ? 'edge' : box.card.colour);
    });
  }

  // Moves the selection along an edge, or to the next card in its row.
  move(right, down) {
    const box = this.scene.boxOf.get(this.#selected);
    let next = this.scene.boxOf.get(this.#anchors()[0]?.key);
    if (box && down !== 0) {
      const ends = down > 0 ? box.outgoing.map(({to}) => to) : box.incoming.map(({from}) => from);
      next = cheapest(ends, ({x, y}) => Math.hypot(x - box.x, y - box.y));
    } else if (box) {
      const beside = this.scene.boxes.filter(({rank, x}) => rank === box.rank && (x - box.x) * right > 0);
      next = cheapest(beside, ({x}) => Math.abs(x - box.x));
    }
    if (next) this.app.select(next.card.key);
  }

  // Selects the next or the previous card that the pass changed.
  moveToChange(step) {
    const cards = step > 0 ? this.cards : this.cards.toReversed();
    const after = cards.findIndex(({key}) => key === this.#selected) + 1;
    const next = [...cards.slice(after), ...cards].find(({mark}) => mark && (this.showRemoved || mark !== 'removed'));
    if (next) this.app.select(next.key);
  }
}
