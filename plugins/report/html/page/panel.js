// One panel: its title, its chart at the width that it is given, and its legend or colour scale.

const smallestPlot = 110;

/** The least and the greatest width that suit a panel. */
function widthsOf(panel, isAlone) {
  if (panel.isMatrix) {
    const names = Math.max(...panel.y.ticks.map(tick => textWidth(tick.label)));
    return [210 + names, (isAlone ? 480 : 340) + names];
  }
  if (panel.map || panel.isDrawing) {
    return [165, 300];
  }
  const named = panel.x.ticks.filter(tick => tick.isName).length;
  return [Math.min(Math.max(220, 80 + 17 * named), 500), isAlone ? 680 : 540];
}

/** Plots side by side have one height, so it follows their whole `width`, labels and all. */
function plotHeight(panel, plot, width) {
  if (panel.map || panel.isDrawing) {
    return panel.isDrawing ? 0.8 * plot : plot;
  }
  return Math.round(Math.min(Math.max(0.45 * width, 140), 210));
}

function outlineOf(shape) {
  const attributes = {};
  load('vega-scenegraph').Marks.symbol.attr((name, value) => (attributes[name] = value), { shape, size: 64 });
  return attributes.d;
}

function legendOf(series) {
  const entries = series.filter(each => each.legend).map(each => {
    const sample = element('svg', { viewBox: '-12 -6 24 12', width: 24, height: 12, 'aria-hidden': true });
    if (hasLine(each)) {
      sample.append(element('path', {
        d: 'M-12,0H12', stroke: each.colour, 'stroke-width': 2, 'stroke-dasharray': dashes[each.dash],
      }));
    }
    if (each.style !== 'line') {
      const shape = each.style === 'bars' ? 'square' : shapes[each.mark];
      sample.append(element('path', { d: outlineOf(shape), fill: each.colour }));
    }
    return element('li', {}, sample, each.legend);
  });
  return element('ul', { class: 'legend' }, ...entries);
}

function colourBar(scale, width) {
  const bar = element('div', { class: 'bar' });
  bar.style.background = `linear-gradient(to right, ${coloursOf(scale)})`;
  const [low, high] = scale.range;
  // Enough digits to tell the ends apart.
  const digits = Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low))) + 2;
  const ends = scale.range.map(value => shortNumber(value, Math.min(Math.max(digits, 3), 9)));
  const label = element('i', {}, scale.label);
  label.classList.toggle('below', textWidth(`${ends[0]}  ${scale.label}  ${ends[1]}`) > width);
  return element('div', { class: 'scale' }, bar, element('span', {}, ends[0]), label, element('span', {}, ends[1]));
}

/** The labels' room is known only once they are laid out, so a trial without data comes first. */
async function fittedView(panel, holder, width) {
  const usualRoom = 55;
  const viewOf = (shown, room) => {
    const plot = Math.floor(Math.max(width - room, smallestPlot));
    return vegaView(chartOf(shown, plot, plotHeight(panel, plot, width)));
  };
  const trial = await viewOf(withoutData(panel), usualRoom).runAsync();
  const { x1, x2 } = trial.scenegraph().root.bounds;
  const { left, right } = trial.padding();
  trial.finalize();
  const room = Math.ceil(Math.max(x2 - trial.width(), 0) - Math.min(x1, 0)) + left + right;
  return viewOf(panel, room).initialize(holder).runAsync();
}

function withoutData(panel) {
  const series = panel.series.filter(each => each.style === 'guide');
  return { ...panel, series, map: null };
}

function descriptionOf(panel) {
  const what = panel.map ? `Map of ${panel.scale.label || 'values'}` : panel.y.label || 'Plot';
  const where = panel.map ? `over ${panel.x.label} and ${panel.y.label}` : `against ${panel.x.label}`;
  return `${panel.title} ${panel.isDrawing ? 'A graph' : `${what} ${where}`}. The arrow keys read its values.`;
}

async function drawPanel(panel, width, hasOwnLegend) {
  const holder = element('div');
  const view = await fittedView(panel, holder, width);
  // Vega sets these on its holder.
  Object.assign(holder, { className: 'chart', tabIndex: 0, role: 'img', ariaLabel: descriptionOf(panel).trim() });
  addReadout(holder, panel, view);
  const key = element('div');
  if (panel.scale) {
    key.append(colourBar(panel.scale, view.width()));
  }
  if (hasOwnLegend) {
    key.append(legendOf(panel.series));
  }
  const made = element('div', { class: 'panel' }, element('h3', {}, panel.title), holder, key);
  // The title and the colour scale line up with the plot.
  const whole = Math.max(width, holder.querySelector('svg').getAttribute('width'));
  const left = view.origin()[0] + view.padding().left;
  made.style.setProperty('--left', `${(100 * left) / whole}%`);
  made.style.setProperty('--right', `${(100 * (whole - left - view.width())) / whole}%`);
  return { made, view };
}
