// Where the run's time goes, or without a profile its arithmetic: by family, and in a table of kernels.

class KernelTable {
  #merge = true;
  #sortedBy;

  constructor(app) {
    this.app = app;
    this.profile = app.inspection.profile;
    this.measure = this.profile ? {of: ({ms}) => ms, format: formatTime}
                                : {of: ({flops}) => flops, format: formatFlops};
    this.#sortedBy = this.profile ? 'Time' : '#';
  }

  // A column sorts by its `rank`, lowest first.
  #columns(rows) {
    const most = largest(rows.map(this.measure.of), Number.MIN_VALUE);
    const bar = (row) => meter(this.measure.of(row) / most, row.colour);
    const rate = (name, limit) => ({
      name, numeric: true, rank: (row) => -ratesOf(row, this.profile)[limit].value,
      draw: (row) => {
        const {value, share} = ratesOf(row, this.profile)[limit];
        return [value.toFixed(1),
                share !== undefined && [html('small', {}, formatShare(share)), meter(share, 'view')]];
      },
    });
    return [
      {name: '#', numeric: true, rank: (row) => row.index, draw: (row) => row.index},
      {name: 'Kernel', rank: (row) => -row.members.length, draw: (row) => [
        html('p', {}, swatch(row.colour), row.title, row.members.length > 1 && html('b', {}, `× ${row.members.length}`)),
        html('p', {class: 'scope'}, scopeOf(row.origins[0]))]},
      this.profile && {name: 'Time', numeric: true, rank: (row) => -row.ms,
                       draw: (row) => [formatTime(row.ms), html('small', {}, formatShare(row.share)), bar(row)]},
      this.profile && [rate('GFLOP/s', 'compute'), rate('GB/s', 'memory')],
      {name: 'Arithmetic', numeric: true, rank: (row) => -row.flops,
       draw: (row) => [formatFlops(row.flops), !this.profile && bar(row)]},
      {name: 'Moved', numeric: true, rank: (row) => -row.bytes, draw: (row) => formatBytes(row.bytes)},
    ].flat().filter(Boolean);
  }

  #families() {
    const {of, format} = this.measure;
    const families = sumKernels(this.app.kernels, ({family}) => family).sort((a, b) => of(b) - of(a));
    const total = sum(families.map(of)) || 1;
    return [
      html('div', {class: 'shares'}, families.map((family) =>
        html('i', {class: family.colour, style: {width: percent(of(family) / total)}}))),
      html('p', {class: 'legend'}, families.map((family) => html('span', {}, swatch(family.colour), family.family,
          html('small', {}, `${format(of(family))} · ${formatShare(of(family) / total)}`)))),
    ];
  }

  #caption() {
    if (!this.profile) return 'This page has no profile, so the bars show arithmetic.';
    const {run_ms: time, threads, peak_gflops: compute, peak_gbs: memory} = this.profile;
    const limits = [compute > 0 && `${threeDigits(compute)} GFLOP/s`, memory > 0 && `${threeDigits(memory)} GB/s`];
    const known = limits.filter(Boolean).join(' and ');
    return `A run takes ${formatTime(time)} on ${counted(threads, 'thread')}.` +
           (known && ` Shares are of the machine’s ${known}.`) +
           (memory > 0 ? ' Data that is in a cache can move faster.' : '');
  }

  draw() {
    const {app} = this;
    // Of a GPU's variants of a kernel, only one works at the page's sizes.
    const working = app.kernels.filter(({flops, bytes}) => flops > 0 || bytes > 0);
    this.rows = sumKernels(working, ({index, code, flops, bytes}) =>
      (this.#merge ? `${code} ${flops} ${bytes}` : index));
    const columns = this.#columns(this.rows);
    const {rank} = columns.find(({name}) => name === this.#sortedBy);
    this.rows.sort((a, b) => rank(a) - rank(b));
    const header = ({name, numeric}) => html('th', {class: numeric ? 'numeric' : ''}, html('button', {
      'aria-pressed': name === this.#sortedBy, 'data-column': name,
      click: () => { this.#sortedBy = name; this.draw(); },
    }, name));
    for (const row of this.rows) {
      row.element = html('tr', {click: () => app.goTo(kernelKey(row.index), app.stages.at(-1))},
                         columns.map(({draw, numeric}) => html('td', {class: numeric ? 'numeric' : ''}, draw(row))));
    }
    const merge = html('input', {id: 'merge', type: 'checkbox', checked: this.#merge ? '' : null,
                                 change: () => { this.#merge = merge.checked; this.draw(); }});
    fill(byId('kernels'), this.#families(),
         html('p', {class: 'caption'}, html('span', {}, this.#caption()),
              html('label', {}, merge, 'Sum equal kernels')),
         html('table', {}, html('thead', {}, html('tr', {}, columns.map(header))),
              html('tbody', {}, this.rows.map(({element}) => element))));
    this.highlight();
  }

  get #selectedRow() {
    return this.rows.findIndex(({members}) => members.some(({index}) => kernelKey(index) === this.app.selection));
  }

  highlight() {
    const selected = this.#selectedRow;
    this.rows.forEach(({element}, index) => element.classList.toggle('selected', index === selected));
    this.rows[selected]?.element.scrollIntoView({block: 'nearest'});
  }

  move(right, down) {
    const row = this.rows[this.#selectedRow + down];
    if (row) this.app.goTo(kernelKey(row.index), this.app.stages.at(-1));
  }
}
