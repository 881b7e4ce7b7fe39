// Finds cards in the stage that is shown, also inside collapsed layers.

const mostListedHits = 50;

// Every word has to be in some text of the card. '%17' and '#3' name exactly one node or kernel.
function findCards(cards, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const hits = cards.filter((card) => {
    card.text ??= card.words.filter(Boolean).map((text) => visible(text).toLowerCase());
    const has = (word) => card.text.some((text) => (/^[%#]\d+$/.test(word) ? text === word : text.includes(word)));
    return words.every(has);
  });
  const inTitle = (card) => words.some((word) => card.title.toLowerCase().includes(word));
  return hits.sort((a, b) => inTitle(b) - inTitle(a));
}

class Search {
  #input = byId('search');
  #list = byId('hits');
  #hits = [];
  #current = -1;

  constructor(app) {
    this.app = app;
    for (const type of ['input', 'focus', 'blur']) this.#input.addEventListener(type, () => this.update());
    this.#input.addEventListener('keydown', (event) => this.#key(event));
    // A press on the list must not take the focus, which would close the list before the click.
    this.#list.addEventListener('mousedown', (event) => event.preventDefault());
  }

  focus() {
    this.#input.focus();
    this.#input.select();
  }

  clear() {
    this.#input.value = '';
    this.update();
  }

  update() {
    const {graph, stage} = this.app;
    const cards = graph.cards.filter(({mark}) => graph.showRemoved || mark !== 'removed');
    this.#hits = findCards(cards, this.#input.value);
    this.#current = -1;
    graph.showHits(this.#hits);
    this.#list.hidden = document.activeElement !== this.#input || this.#input.value.trim() === '';
    this.#input.setAttribute('aria-expanded', !this.#list.hidden);
    fill(this.#list, html('p', {}, `${this.#hits.length} found after ${stage.label}`),
         this.#hits.slice(0, mostListedHits).map((card, index) => {
           const choose = () => {
             this.#go(index);
             this.#input.blur();
           };
           return configure(link(choose, [swatch(card.mark ?? card.colour), card.title], card.scope || card.detail),
                            {role: 'option', tabindex: -1});
         }));
  }

  #go(index) {
    if (this.#hits.length === 0) return;
    this.#current = (index + this.#hits.length) % this.#hits.length;
    const options = [...this.#list.querySelectorAll('button')];
    options.forEach((option, at) => option.setAttribute('aria-selected', at === this.#current));
    options[this.#current]?.scrollIntoView({block: 'nearest'});
    this.app.showView('graph');
    this.app.select(this.#hits[this.#current].key);
  }

  #key(event) {
    if (event.key === 'ArrowDown') this.#go(this.#current + 1);
    else if (event.key === 'ArrowUp') this.#go(Math.max(this.#current, 0) - 1);
    else if (event.key === 'Enter') this.#go(Math.max(this.#current, 0));
    else if (event.key === 'Escape') this.clear();
    else return;
    if (event.key === 'Enter' || event.key === 'Escape') this.#input.blur();
    event.preventDefault();
  }
}
