// The small parts that the panels share.

// Nothing if it has no content.
function section(title, ...content) {
  const children = content.flat(Infinity).filter(Boolean);
  return children.length > 0 && html('section', {}, html('h3', {}, title), children);
}

// Rows of a name and a value. A row with no value is left out.
function facts(...rows) {
  const known = rows.filter((row) => row && row[1] != null && row[1] !== '' && row[1] !== false);
  return known.length > 0 && html('dl', {class: 'facts'},
                                  known.map(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]));
}

const code = (text) => text != null && html('code', {}, text);
const swatch = (colour) => html('i', {class: `swatch ${colour}`});
const percent = (share) => `${100 * clamp(share, 0, 1)}%`;

function meter(share, colour) {
  return html('span', {class: `meter ${colour}`}, html('i', {style: {width: percent(share)}}));
}

// A row that goes somewhere when it is clicked.
function link(click, main, aside) {
  return html('button', {class: 'link', click}, html('span', {}, main), aside && html('small', {}, aside));
}

// Shows the first few of a long list, and the rest on request.
function shortList(items, draw, shown = 12) {
  const more = items.length > shown + 1 && html('button', {
    class: 'more', click: () => more.replaceWith(fill(html('div'), items.slice(shown).map(draw))),
  }, `${items.length - shown} more`);
  return [(more ? items.slice(0, shown) : items).map(draw), more];
}

// "+3 ~12 −40"
function changeBadges(stage) {
  return Object.entries(changeCounts(stage)).filter(([, count]) => count > 0).map(([mark, count]) =>
    html('span', {class: `count ${mark}`, title: `${count} ${mark}`}, markSigns[mark].trim() + count));
}
