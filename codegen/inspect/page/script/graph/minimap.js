// The whole graph in a strip, like a scroll bar that shows where the changes and the search's hits are.

class Minimap {
  #marks = [];

  constructor(canvas, viewport) {
    Object.assign(this, {canvas, viewport});
    const go = (event) => {
      const {bounds} = viewport;
      const scale = this.#scale;
      viewport.place({x: bounds.x + bounds.width / 2 + (event.offsetX - canvas.clientWidth / 2) / scale.x,
                      y: bounds.y + event.offsetY / scale.y});
    };
    canvas.addEventListener('pointerdown', (event) => {
      canvas.setPointerCapture(event.pointerId);
      go(event);
    });
    canvas.addEventListener('pointermove', (event) => canvas.hasPointerCapture(event.pointerId) && go(event));
  }

  // A tall graph is squeezed, so that it keeps some width.
  get #scale() {
    const {width, height} = this.viewport.bounds;
    const most = 0.16;
    return {x: Math.min(this.canvas.clientWidth / width, most), y: Math.min(this.canvas.clientHeight / height, most)};
  }

  // `colourFor` names a box's colour in the theme.
  show(boxes, colourFor) {
    const colours = new Map();
    this.#marks = boxes.map((box) => {
      const name = colourFor(box);
      if (!colours.has(name)) colours.set(name, themeValue(name));
      return {box, colour: colours.get(name)};
    });
    this.accent = themeValue('accent');
    this.draw();
  }

  draw() {
    const {canvas, viewport, viewport: {bounds}} = this;
    const scale = this.#scale;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    const rectangle = (x, y, width, height) => context.fillRect(
        canvas.clientWidth / 2 + (x - bounds.x - bounds.width / 2) * scale.x, (y - bounds.y) * scale.y,
        Math.max(width * scale.x, 1.5), Math.max(height * scale.y, 1));

    context.globalAlpha = 0.75;
    for (const {box, colour} of this.#marks) {
      context.fillStyle = colour;
      rectangle(box.x - box.width / 2, box.y, box.width, cardHeight);
    }
    const corner = viewport.toDrawing({x: 0, y: 0});
    context.globalAlpha = 0.12;
    context.fillStyle = this.accent;
    rectangle(corner.x, corner.y, viewport.width / viewport.scale, viewport.height / viewport.scale);
  }
}
