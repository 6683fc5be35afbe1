// A table that sorts by its exact values, and shows more rows on request.

const rowsAtFirst = 20;
const rowsAtOnce = 200;
const collator = new Intl.Collator('en', { numeric: true });

/** Empty cells come last in both directions. */
function compareCells(a, b, sign) {
  if (a === null || b === null) {
    return (a === null) - (b === null);
  }
  return sign * (typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(a, b));
}

async function fillTable(node) {
  const { file, columns, rows, shown, lines } = await chunk(Number(node.dataset.chunk));
  const order = [...rows.keys()];
  let visible = rowsAtFirst;
  const body = element('tbody');
  const more = element('button', { type: 'button' });
  const showRows = () => {
    const rowOf = index => element('tr', {}, ...lines[index].map(text => element('td', {}, text)));
    body.replaceChildren(...order.slice(0, visible).map(rowOf));
    more.hidden = visible >= rows.length;
    more.textContent = `Show more (${visible} of ${rows.length})`;
  };
  more.addEventListener('click', () => {
    visible += rowsAtOnce;
    showRows();
  });
  const headers = shown.map(({ heading, source }) => {
    const button = element('button', { type: 'button', title: `Sort by ${columns[source]}` }, heading);
    const header = element('th', { scope: 'col' }, button);
    button.addEventListener('click', () => {
      const sign = header.getAttribute('aria-sort') === 'ascending' ? -1 : 1;
      headers.forEach(each => each.removeAttribute('aria-sort'));
      header.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
      order.sort((a, b) => compareCells(rows[a][source], rows[b][source], sign));
      showRows();
    });
    return header;
  });
  const link = element('a', { class: 'csv' }, 'CSV');
  offerCsv(link, () => ({ name: file, rows: [columns, ...rows] }));
  showRows();
  const table = element('table', {}, element('thead', {}, element('tr', {}, ...headers)), body);
  node.append(element('div', { class: 'rows' }, table), element('p', { class: 'aside' }, more, link));
}

/** Fills it when it is first opened. */
function watchTable(node) {
  if (node.open) {
    return fillTable(node);
  }
  return node.addEventListener('toggle', () => fillTable(node), { once: true });
}
