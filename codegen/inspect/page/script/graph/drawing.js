// Turns a scene that has been laid out into SVG.

const cardPadding = 12;
const longestBar = 130;  // fits the narrowest kernel's card
const markSigns = {added: '+ ', changed: '~ ', removed: '− '};

// Within a layer's frame, a card names only the rest of its module.
function cardText({card, band}) {
  const module = band.layer?.module;
  let aside = card.aside ?? '';
  if (module && aside.startsWith(module) && !/\d/.test(aside.charAt(module.length))) {
    aside = aside.slice(module.length + 1);
  }
  return {
    title: (markSigns[card.mark] ?? '') + keepStart(card.title, 38),
    aside: keepEnd(aside, card.kernel ? 26 : 20),
    detail: (card.kernel ? `#${card.kernel.index}  ` : '') + keepStart(card.detail, 44),
    note: keepStart(card.note ?? '', 18),
  };
}

const frameTitle = (layer) => keepEnd(layer.name, 48);
const frameAside = (layer) => `${layer.stack.indexOf(layer) + 1} of ${layer.stack.length} · collapse`;

// Measures text in the fonts that graph.css gives it.
class TextSizes {
  #context = document.createElement('canvas').getContext('2d');
  #fonts = {bold: `600 13px ${themeValue('sans')}`, small: `11px ${themeValue('sans')}`,
            code: `11px ${themeValue('mono')}`};
  #known = new Map();

  #width(font, text) {
    const key = `${font} ${text}`;
    if (!this.#known.has(key)) {
      this.#context.font = this.#fonts[font];
      this.#known.set(key, this.#context.measureText(text).width);
    }
    return this.#known.get(key);
  }

  boxWidth(box) {
    const {title, aside, detail, note} = cardText(box);
    const text = Math.max(this.#width('bold', title) + this.#width('small', aside),
                          this.#width('code', detail) + this.#width('code', note));
    // Widths go in steps, so that neighbours often match.
    return Math.ceil((text + 3.5 * cardPadding) / 20) * 20;
  }

  frameWidth(layer) {
    return this.#width('bold', frameTitle(layer)) + this.#width('small', frameAside(layer)) + 4 * cardPadding;
  }
}

// `slowest` is the time of the slowest kernel, against which each kernel's bar is drawn.
function drawBox(box, slowest) {
  const {card, width} = box;
  const text = cardText(box);
  const outline = (name, shift) => svg('rect', {class: name, x: shift, y: shift, width, height: cardHeight, rx: 7});
  const label = (name, x, y) => text[name] !== '' && svg('text', {class: name, x, y}, text[name]);
  const bar = longestBar * card.kernel?.ms / slowest;
  const classes = ['card', card.colour, card.mark, card.kernel && 'kernel'].filter(Boolean).join(' ');
  return svg('g', {class: classes, 'data-key': card.key, transform: `translate(${box.x - width / 2} ${box.y})`},
      card.layers?.length > 1 && [outline('under', 8), outline('under', 4)],
      outline('body', 0),
      !card.layers && svg('path', {class: 'stripe', d: `M4 9v${cardHeight - 18}`}),
      bar > 0 && svg('path', {class: 'heat', d: `M${cardPadding + 1} ${cardHeight - 4}h${bar}`}),
      label('title', cardPadding, 17), label('aside', width - cardPadding + 2, 17),
      label('detail', cardPadding, 33), label('note', width - cardPadding + 2, 33));
}

function drawEdge(edge) {
  const {from, to, entry} = edge;
  const arrow = 5;
  let [x, y] = [from.x, from.y + cardHeight];
  let path = `M${x} ${y}`;
  const curveTo = (nextX, nextY) => {
    const bend = Math.min((nextY - y) / 2, 120);
    if (Math.abs(nextX - x) > 0.5) path += `C${x} ${y + bend} ${nextX} ${nextY - bend} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  for (const waypoint of edge.distant ? [] : from.lane.slice(1, to.rank - from.rank)) {
    curveTo(waypoint.x, waypoint.y);
    y += cardHeight;
    path += `V${y}`;
  }
  curveTo(entry, to.y - arrow);
  const line = svg('path', {class: 'line', d: `${path}V${to.y - arrow}`});
  const head = svg('path', {class: 'head', d: `M${entry} ${to.y}l-3.2 ${-arrow - 1}h6.4z`});
  const stubs = edge.distant && svg('path', {
    class: 'stub', d: `M${entry} ${to.y - arrow}v-11M${from.x + from.width / 2 - 16} ${from.y + cardHeight}v11`});
  return svg('g', {class: `edge${edge.former ? ' former' : ''}${edge.distant ? ' distant' : ''}`}, line, stubs, head);
}

function drawHandle({frame: {x, y, width}, layer}, index) {
  return svg('g', {class: 'handle', 'data-key': `frame:${index}`, transform: `translate(${x} ${y})`},
      svg('rect', {width, height: frameTitleHeight + 6}),
      svg('text', {class: 'title', x: cardPadding, y: 19}, frameTitle(layer)),
      svg('text', {class: 'aside', x: width - cardPadding, y: 19}, frameAside(layer)));
}

// Gives each box and edge its `element`.
function drawScene(parent, {bands, boxes, edges}, slowest) {
  for (const edge of edges) edge.element = drawEdge(edge);
  for (const box of boxes) box.element = drawBox(box, slowest);
  fill(parent, bands.map(({frame}) => frame && svg('rect', {class: 'frame', ...frame, rx: 12})),
       svg('g', {}, edges.map(({element}) => element)),
       bands.map((band, index) => band.layer && drawHandle(band, index)),
       boxes.map(({element}) => element));
}
