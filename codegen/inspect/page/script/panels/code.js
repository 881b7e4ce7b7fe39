// Kernel IR and generated code, with line numbers and a little colour.

const listingNames = {kernel_ir: 'Kernel IR', llvm: 'LLVM IR', asm: 'Assembly', cuda: 'CUDA', ptx: 'PTX'};
const commentStarts = {kernel_ir: '#|//', llvm: ';', asm: '#', cuda: '//', ptx: '//'};
const linesInBlock = 100;  // the browser lays out only the blocks that are in sight

function tokenPattern(language) {
  return new RegExp([
    `(?<comment>(?:${commentStarts[language]}).*)`,
    '(?<keyword>\\b(?:kernel|for|while|if|else|return|ret|br|define|phi|const|void|KERNEL|SHARED_ARRAY)\\b' +
        '|^\\S+:)',
    '(?<memory>\\b\\w*(?:load|store|prefetch)\\w*)',
    '(?<type>\\b(?:b?f|[iu])\\d+(?:x\\d+)?\\b|\\b(?:float|double|ptr|int|bool)\\b)',
    '(?<number>(?<![\\w%.])-?\\d[\\w.]*)',
  ].join('|'), 'g');
}

function colourLine(line, pattern) {
  const parts = [];
  let done = 0;
  for (const match of line.matchAll(pattern)) {
    const [kind] = Object.entries(match.groups).find(([, text]) => text !== undefined);
    parts.push(line.slice(done, match.index), html('span', {class: kind}, match[0]));
    done = match.index + match[0].length;
  }
  return [parts, line.slice(done)];
}

function expandTabs(line) {
  return line.split('\t').reduce((text, part) => text.padEnd((Math.floor(text.length / 4) + 1) * 4) + part);
}

function drawListing(text, language) {
  const pattern = tokenPattern(language);
  const lines = text.trimEnd().split('\n').map(expandTabs);
  const blocks = [];
  for (let start = 0; start < lines.length; start += linesInBlock) {
    blocks.push(html('div', {class: 'block'}, lines.slice(start, start + linesInBlock).map((line, index) =>
      html('div', {'data-line': start + index + 1}, colourLine(line, pattern)))));
  }
  const width = `${largest(lines.map((line) => visible(line).length)) + 10}ch`;
  return html('pre', {class: 'listing', tabindex: 0}, html('div', {style: {width}}, blocks));
}
