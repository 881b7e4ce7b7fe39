// The list of passes, and the bar that sums up the one that is shown.

function drawPassList(app) {
  const most = largest(app.stages.map(({nodes}) => nodes.size), 1);
  fill(byId('passes'), html('h3', {}, 'Passes', html('small', {}, 'nodes')), app.stages.map((stage) => {
    const badges = stage.kernels ? [counted(app.kernels.length, 'kernel')] : changeBadges(stage);
    const idle = stage.previous && badges.length === 0;
    return html('button', {class: idle ? 'idle' : '', 'data-pass': stage.label, click: () => app.showStage(stage)},
        html('span', {class: 'name'}, stage.label),
        html('span', {class: 'size'}, stage.nodes.size.toLocaleString('en')),
        !idle && [html('span', {class: 'badges'}, stage.previous ? badges : 'as loaded'),
                  meter(stage.nodes.size / most, 'view')]);
  }));
}

function familyLegend(kernels) {
  return sumKernels(kernels, ({family}) => family).map(({family, colour}) => html('span', {}, swatch(colour), family));
}

function drawChangeBar(app) {
  const {stage, graph} = app;
  for (const button of byId('passes').querySelectorAll('button')) {
    button.setAttribute('aria-current', button.dataset.pass === stage.label);
  }
  const counts = Object.entries(changeCounts(stage)).filter(([, count]) => count > 0);
  if (app.view !== 'graph') return fill(byId('changes'));
  if (stage.kernels) return fill(byId('changes'), familyLegend(app.kernels));
  if (counts.length === 0) return fill(byId('changes'), stage.previous && 'This pass changed nothing');
  return fill(byId('changes'),
      counts.map(([mark, count]) => html('span', {class: `count ${mark}`}, `${markSigns[mark]}${count} ${mark}`)),
      stage.removed.length > 0 && html('button', {id: 'removed', title: 'r', click: () => app.toggleRemoved()},
                                       graph.showRemoved ? 'Hide removed' : 'Show removed'),
      html('button', {id: 'next-change', title: 'n', click: () => graph.moveToChange(1)}, 'Next change'));
}
