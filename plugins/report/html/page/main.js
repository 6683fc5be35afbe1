// Draws the figures from the top down, and keeps them and the contents in step with the window.

const figures = [];
const nextTask = () => new Promise(resolve => setTimeout(resolve));

/** Marks the section that is at the top of the window. */
function markContents() {
  const links = [...document.querySelectorAll('nav a')];
  const topOf = link => document.querySelector(link.hash).getBoundingClientRect().top;
  const present = links.findLast(link => topOf(link) < innerHeight / 3) ?? links[0];
  if (!present.hasAttribute('aria-current')) {
    links.forEach(link => link.removeAttribute('aria-current'));
    present.setAttribute('aria-current', 'true');
    const nav = document.querySelector('nav');
    nav.scrollLeft = present.offsetLeft - (nav.clientWidth - present.offsetWidth) / 2;
  }
}

/** Paper cannot unfold text. Tables print only if the reader has opened them. */
function unfoldForPrint() {
  const folded = [...document.querySelectorAll('details:not([data-chunk], [open])')];
  folded.forEach(each => (each.open = true));
  addEventListener('afterprint', () => folded.forEach(each => (each.open = false)), { once: true });
}

addEventListener('scroll', markContents, { passive: true });
addEventListener('beforeprint', unfoldForPrint);
addEventListener('resize', () => figures.forEach(figure => figure.draw()));
markContents();

const tables = [...document.querySelectorAll('details[data-chunk]')].map(watchTable);
for (const node of document.querySelectorAll('figure')) {
  const figure = new Figure(node, await chunk(Number(node.dataset.chunk)));
  figures.push(figure);
  await figure.draw();
  await nextTask();
}
await Promise.all([...tables, ...figures.map(figure => figure.draw())]);
noteMissingFonts(document.querySelector('main'));
document.body.dataset.drawn = Math.round(performance.now());
