// Numbers and names, as short text.

function threeDigits(value) {
  return value >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

function scaled(value, base, units) {
  let step = 0;
  for (; value >= base && step + 1 < units.length; ++step) value /= base;
  return `${threeDigits(value)} ${units[step]}`;
}

const formatBytes = (bytes) => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const formatFlops = (flops) => scaled(flops, 1000, ['FLOP', 'kFLOP', 'MFLOP', 'GFLOP', 'TFLOP']);
const formatTime = (milliseconds) => scaled(milliseconds * 1000, 1000, ['µs', 'ms', 's']);
const formatShare = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values, least = -Infinity) => values.reduce((a, b) => Math.max(a, b), least);
const smallest = (values, most = Infinity) => values.reduce((a, b) => Math.min(a, b), most);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The item with the lowest cost, and the first of several; undefined if there is none.
function cheapest(items, cost) {
  const costs = items.map(cost);
  return items[costs.indexOf(smallest(costs))];
}

function keepStart(text, length) {
  const characters = [...visible(text)];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('');
}

// Cuts a path between its parts where it can.
function keepEnd(text, length) {
  const characters = [...visible(text)];
  if (characters.length <= length) return characters.join('');
  if (text.startsWith('∇ ')) return `∇ ${keepEnd(text.slice(2), length - 2)}`;
  const end = characters.slice(1 - length).join('');
  return `…${end.replace(text.includes('/') ? /^[^/]*(?=\/.{4})/ : /^[^.]*\.(?=.{4})/, '')}`;
}

// Returns a function that writes sequence_length as sequence, wherever it is in a text. A size keeps its whole
// name if another starts with the same word.
function sizeShortener(sizeNames) {
  const firstWord = (name) => name.split('_')[0];
  const isAlone = (name) => sizeNames.filter((other) => firstWord(other) === firstWord(name)).length === 1;
  const short = new Set(sizeNames.filter((name) => firstWord(name) !== '' && isAlone(name)));
  return (text) => text.replace(/\w+/g, (word) => (short.has(word) ? firstWord(word) : word));
}

// Strided layers make sizes such as ((height+1)/2+1)/2, which is ⌈height/4⌉. Any other long size is left out.
function shortenSize(size) {
  let [rest, divisor] = [size, 1];
  for (let match; (match = /^\((.*)\+(\d+)\)\/(\d+)$/.exec(rest)) && Number(match[2]) + 1 === Number(match[3]);) {
    [rest, divisor] = [match[1], divisor * Number(match[3])];
  }
  if (divisor > 1 && /^\w+$/.test(rest)) return `⌈${rest}/${divisor}⌉`;
  return size.length > 20 ? '…' : size;
}

function shortenType(type) {
  const [, dtype, shape] = /^(\w*)\[(.+)\]$/.exec(type) ?? [];
  if (shape === undefined) return type;
  const sizes = [''];
  let depth = 0;
  for (const character of shape) {
    depth += (character === '(') - (character === ')');
    if (character === ',' && depth === 0) sizes.push('');
    else sizes[sizes.length - 1] += character;
  }
  return `${dtype}[${sizes.map(shortenSize).join(',')}]`;
}

const gradientOrigin = /^gradient of \w+ \((.+)\)$/s;

// The module that an origin names: "encoder/layer.0/query" for the ONNX node "/encoder/layer.0/query/MatMul", and
// "encoder.0.query" for "model.cpp:41, in encoder.0.query". Any other origin stands for itself.
function scopeOf(origin = '') {
  const [, forward] = gradientOrigin.exec(origin) ?? [];
  if (forward) return `∇ ${scopeOf(forward)}`;
  return (/^.*?:\d+, in (.+)$/s.exec(origin) ?? /^\/(.+)\/[^/]*$/s.exec(origin))?.[1] ?? origin;
}
