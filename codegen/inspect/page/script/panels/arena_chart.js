// The arena over a run: how much of it is in use during each kernel, and where each tensor lies.

// A kernel may write its result over an operand, and those bytes count once.
function bytesInUse(buffers, kernelCount) {
  const slots = Array.from({length: kernelCount}, () => new Map());
  for (const {offset, bytes, first, last} of buffers) {
    for (const slot of slots.slice(first, last + 1)) slot.set(offset, Math.max(slot.get(offset) ?? 0, bytes));
  }
  return slots.map((slot) => sum([...slot.values()]));
}

// From 0 to `limit`, in at most `most` steps of the first size that will do.
function ticks(limit, most, stepAt) {
  let index = 0;
  while (limit / stepAt(index) > most) ++index;
  return Array.from({length: Math.floor(limit / stepAt(index)) + 1}, (_, count) => count * stepAt(index));
}

const binaryStep = (index) => 2 ** index;
const decimalStep = (index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3);

class ArenaChart {
  static margin = {left: 64, right: 8, top: 8, bottom: 22};

  constructor(app) {
    this.app = app;
    this.arena = app.inspection.arena;
    new ResizeObserver(() => app.view === 'arena' && this.draw()).observe(byId('arena'));
  }

  // Kernels run to the right, and bytes upwards. `drawMarks` gets the two scales.
  #plot(name, height, drawMarks) {
    const {left, right, top, bottom} = ArenaChart.margin;
    const count = this.app.kernels.length;
    const width = byId('arena').firstElementChild.clientWidth;
    const x = (kernel) => left + (width - left - right) * kernel / count;
    const y = (bytes) => height - bottom - (height - top - bottom) * bytes / this.arena.bytes;
    return svg('svg', {class: `plot ${name}`, width, height},
        ticks(this.arena.bytes, height / 36, binaryStep).map((bytes) => [
          svg('path', {class: 'rule', d: `M${left} ${y(bytes)}H${x(count)}`}),
          svg('text', {class: 'bytes', x: left - 8, y: y(bytes) + 4}, formatBytes(bytes))]),
        ticks(count - 1, width / 50, decimalStep).map((kernel) =>
          svg('text', {x: x(kernel + 0.5), y: height - 6}, `#${kernel}`)),
        drawMarks(x, y));
  }

  #mark(kernel, attributes, hint) {
    const click = () => this.app.goTo(kernelKey(kernel.index), this.app.stages.at(-1));
    return svg('rect', {...attributes, class: kernel.colour, 'data-kernel': kernel.index, click},
               svg('title', {}, hint));
  }

  draw() {
    const {kernels, stages} = this.app;
    const {bytes: size, buffers} = this.arena;
    if (buffers.length === 0 || size === 0) {
      fill(byId('arena'), html('p', {class: 'caption'}, 'No tensor passes between kernels, so the arena holds none.'));
      return;
    }
    const inUse = bytesInUse(buffers, kernels.length);
    const peak = largest(inUse);
    const caption = html('p', {class: 'caption'},
        `The arena is ${formatBytes(size)}. It holds ${counted(buffers.length, 'tensor')} of ` +
        `${formatBytes(sum(buffers.map(({bytes}) => bytes)))} in all, and at most ${formatBytes(peak)} at once, ` +
        `during kernel ${inUse.indexOf(peak)}.`);
    fill(byId('arena'), caption);

    const use = this.#plot('use', 170, (x, y) => kernels.map((kernel, index) => this.#mark(kernel,
        {x: x(index + 0.08), width: x(0.84) - x(0), y: y(inUse[index]), height: y(0) - y(inUse[index])},
        `#${index} ${kernel.title}: ${formatBytes(inUse[index])} in use`)));
    // From the middle of the kernel that writes it to the middle of the last that reads it, so none overlap.
    const drawBuffer = (x, y) => ({node, offset, bytes, first, last}) => this.#mark(kernels[first],
        {x: x(first + 0.5), width: x(Math.max(last - first, 0.4)) - x(0), y: y(offset + bytes),
         height: Math.max(y(0) - y(bytes), 2), rx: 2},
        `%${node} ${stages.at(-1).nodes.get(node).type}: ${formatBytes(bytes)}, from #${first} to #${last}`);
    const height = Math.max(byId('arena').clientHeight - 370, 240);
    const places = this.#plot('places', height, (x, y) => buffers.map(drawBuffer(x, y)));
    fill(byId('arena'), caption, html('h3', {}, 'Bytes in use during each kernel'), use,
         html('h3', {}, 'Each tensor’s place, from the kernel that writes it to the last that reads it'), places,
         html('p', {class: 'legend'}, familyLegend(kernels)));
    this.highlight();
  }

  highlight() {
    for (const mark of byId('arena').querySelectorAll('[data-kernel]')) {
      mark.classList.toggle('selected', kernelKey(mark.dataset.kernel) === this.app.selection);
    }
  }

  move(right) {
    const {kind, number} = parseKey(this.app.selection);
    const kernel = this.app.kernels[kind === 'kernel' ? number + right : 0];
    if (kernel) this.app.goTo(kernelKey(kernel.index), this.app.stages.at(-1));
  }
}
