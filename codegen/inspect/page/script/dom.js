// Builds elements. Every string becomes a text node or an attribute's value, so nothing is ever parsed as markup.

const byId = (id) => document.getElementById(id);

// Control characters, and those that hide or reorder text, are spelled out.
function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u{${code.toString(16)}}`;
  });
}

// Children may be nested in arrays. Null, undefined and false stand for no child.
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child == null || child === false) continue;
    parent.append(child instanceof Node ? child : visible(String(child)));
  }
  return parent;
}

// A function is a listener (`click: ...`). `style` is an object, as the page's policy forbids style attributes.
function configure(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (name === 'style') Object.assign(element.style, value);
    else element.setAttribute(name, typeof value === 'string' ? visible(value) : value);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(configure(document.createElement(tag), attributes), children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(configure(document.createElementNS(byId('canvas').namespaceURI, tag), attributes), children);
}

const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
