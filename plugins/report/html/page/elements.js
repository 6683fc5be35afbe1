// Small parts of the page. Text only ever goes in as text nodes.

function element(tag, attributes = {}, ...children) {
  const isDrawn = ['svg', 'path'].includes(tag);
  const made = isDrawn
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/** What is between backticks becomes code. */
function prose(text) {
  return text.split(/`([^`]*)`/).map((part, i) => (i % 2 ? element('code', {}, part) : part));
}

function shortNumber(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const text = size > 0 && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : `${rounded}`;
  return text.replace('e+', 'e');
}

/** The shortest number that reads back as a single-precision one. */
function shortestSingle(value) {
  const single = Math.fround(value);
  for (let digits = 1; digits < 9; ++digits) {
    if (Math.fround(single.toPrecision(digits)) === single) {
      return Number(single.toPrecision(digits));
    }
  }
  return Number(single.toPrecision(9));
}

function csvField(cell) {
  if (typeof cell !== 'string') {
    return Number.isNaN(cell) ? '' : (cell ?? '');
  }
  // A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
  const text = /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  return /[,;"\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** `make` returns the file's `name` and its `rows`, and is called when the link is followed. */
function offerCsv(link, make) {
  link.href = '#';
  link.download = '';
  link.addEventListener('click', () => {
    const { name, rows } = make();
    const text = rows.map(row => `${row.map(csvField).join(',')}\n`).join('');
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([text], { type: 'text/csv' }));
    link.download = `${name}.csv`;
  });
}
