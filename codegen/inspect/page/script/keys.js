// The keyboard, and the dialog that lists its keys.

const arrowSigns = {ArrowUp: '↑', ArrowDown: '↓', ArrowLeft: '←', ArrowRight: '→'};

// Rows of what the keys do, and each key's action.
function keyBindings(app) {
  const {graph} = app;
  const inGraph = (action) => () => {
    app.showView('graph');
    action();
  };
  const zoom = (factor) => inGraph(() => graph.viewport.zoom(factor));
  const move = (right, down) => () => app.views[app.view].move(right, down);
  return [
    ['Previous or next pass', {'[': () => app.step(-1), ']': () => app.step(1)}],
    ['Next or previous change', {n: inGraph(() => graph.moveToChange(1)), p: inGraph(() => graph.moveToChange(-1))}],
    ['Show or hide removed nodes', {r: inGraph(() => app.toggleRemoved())}],
    ['Search, also for %node or #kernel', {'/': () => app.search.focus()}],
    ['Move the selection',
     {ArrowUp: move(0, -1), ArrowDown: move(0, 1), ArrowLeft: move(-1, 0), ArrowRight: move(1, 0)}],
    ['Open the selected pile of layers', {Enter: () => graph.activate(app.selection)}],
    ['Expand or collapse all layers', {e: inGraph(() => graph.toggleAll())}],
    ['A kernel’s next listing', {c: () => app.details.nextListing()}],
    ['Zoom; also Ctrl and the wheel', {'+': zoom(1.25), '=': zoom(1.25), '-': zoom(0.8)}],
    ['Fit the whole graph', {f: inGraph(() => graph.viewport.showAll())}],
    ['Graph, kernels or arena',
     {1: () => app.showView('graph'), 2: () => app.showView('kernels'), 3: () => app.showView('arena')}],
    ['Light or dark', {t: () => app.toggleTheme()}],
    ['Clear the search and the selection', {Escape: () => { app.search.clear(); app.select(undefined); }}],
    ['This list', {'?': () => byId('keys').showModal()}],
  ];
}

function bindKeys(app) {
  const bindings = keyBindings(app);
  const actions = new Map(bindings.flatMap(([, keys]) => Object.entries(keys)));
  addEventListener('keydown', (event) => {
    // Some keyboards type brackets with AltGr, which arrives as Ctrl and Alt together.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && event.key.length > 1);
    const isTaken = event.target.matches('#search') || byId('keys').open ||
                    (event.key === 'Enter' && event.target.matches('button')) ||
                    (event.key in arrowSigns && event.target.matches('.listing'));
    if (isShortcut || isTaken || !actions.has(event.key)) return;
    event.preventDefault();
    actions.get(event.key)();
  });

  const rows = bindings.map(([purpose, keys]) =>
    [Object.keys(keys).map((key) => html('kbd', {}, arrowSigns[key] ?? key)), purpose]);
  configure(fill(byId('keys'), html('h2', {}, 'Keys'), facts(...rows)), {click: () => byId('keys').close()});
  byId('help').addEventListener('click', actions.get('?'));
}
