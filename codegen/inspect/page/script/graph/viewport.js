// Pans and zooms the drawing. A point p of the drawing lies at p * scale + (x, y) on the screen.

class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  bounds = {x: 0, y: 0, width: 1, height: 1};

  // `clicked` gets the element under a press that did not turn into a drag.
  constructor(surface, drawing, {moved, clicked}) {
    Object.assign(this, {surface, drawing, moved});
    surface.addEventListener('wheel', (event) => this.#wheel(event), {passive: false});
    let press;
    surface.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      press = {target: event.target, x: event.clientX, y: event.clientY, dragged: false};
      surface.setPointerCapture(event.pointerId);
    });
    surface.addEventListener('pointermove', ({clientX, clientY}) => {
      const slack = 4;
      if (!press || (!press.dragged && Math.hypot(clientX - press.x, clientY - press.y) < slack)) return;
      this.pan(clientX - press.x, clientY - press.y);
      Object.assign(press, {x: clientX, y: clientY, dragged: true});
    });
    surface.addEventListener('pointerup', () => press?.dragged === false && clicked(press.target));
    surface.addEventListener('lostpointercapture', () => { press = undefined; });
  }

  get width() { return this.surface.clientWidth; }
  get height() { return this.surface.clientHeight; }

  // Graphs are tall, so the wheel scrolls. A pinch on a touchpad arrives as the wheel with Ctrl.
  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 24;
    if (event.ctrlKey || event.metaKey) {
      const {left, top} = this.surface.getBoundingClientRect();
      this.zoom(2 ** (-clamp(event.deltaY * pixels, -40, 40) / 100), event.clientX - left, event.clientY - top);
    } else {
      this.pan(-event.deltaX * pixels, -event.deltaY * pixels);
    }
  }

  // Some of the drawing always stays in sight.
  pan(right, down) {
    const kept = 60;
    const {bounds: {x, y, width, height}, scale} = this;
    this.x = clamp(this.x + right, kept - (x + width) * scale, this.width - kept - x * scale);
    this.y = clamp(this.y + down, kept - (y + height) * scale, this.height - kept - y * scale);
    this.drawing.setAttribute('transform', `translate(${this.x} ${this.y}) scale(${scale})`);
    this.drawing.classList.toggle('far', scale < 0.3);
    this.moved();
  }

  // Puts a point of the drawing at a point of the screen.
  place(point, screen = {x: this.width / 2, y: this.height / 2}) {
    const now = this.toScreen(point);
    this.pan(screen.x - now.x, screen.y - now.y);
  }

  toScreen({x, y}) { return {x: x * this.scale + this.x, y: y * this.scale + this.y}; }
  toDrawing({x, y}) { return {x: (x - this.x) / this.scale, y: (y - this.y) / this.scale}; }

  get #wholeScale() { return Math.min(this.width / this.bounds.width, this.height / this.bounds.height, 1); }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const fixed = this.toDrawing({x, y});
    this.scale = clamp(this.scale * factor, Math.min(this.#wholeScale, 0.25), 3);
    this.place(fixed, {x, y});
  }

  showAll() {
    const {x, y, width, height} = this.bounds;
    this.scale = this.#wholeScale;
    this.place({x: x + width / 2, y: y + height / 2});
  }

  // The top of the drawing, at a size that can be read. If it is too wide, the middle of the boxes at its top.
  showTop(boxes) {
    const {x, y, width, height} = this.bounds;
    const readable = 0.8;
    if (this.#wholeScale >= readable) return this.showAll();
    this.scale = clamp(this.width / width, readable, 1);
    const shown = width * this.scale <= this.width + 1 ? this.bounds
        : boundsOf(boxes.filter((box) => (box.y - y) * this.scale < this.height));
    const top = Math.max((this.height - height * this.scale) / 2, 0);
    return this.place({x: shown.x + shown.width / 2, y}, {x: this.width / 2, y: top});
  }

  // Centres the box along each axis on which it is out of sight.
  reveal(box) {
    if (this.scale < 0.5) {
      this.scale = 1;
      this.place(box);
    }
    const {x, y} = this.toScreen(box);
    const reach = box.width / 2 * this.scale + 8;
    this.pan(x < reach || x > this.width - reach ? this.width / 2 - x : 0,
             y < 20 || y > this.height - 2.5 * cardHeight * this.scale ? this.height / 2 - y : 0);
  }
}
