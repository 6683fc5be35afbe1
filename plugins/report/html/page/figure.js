// A figure with its selectors, which choose one of its views.

const panelGap = 14;
/** A figure with more entries than this takes a row of its own. */
const longLegend = 12;

/** The numbers that a view shows, as `report.figures` writes them for a figure of any kind. */
function figureRows({ panels }) {
  const rows = [['panel', 'series', 'x', 'y', 'low', 'high', 'value']];
  panels.forEach((panel, index) => {
    const name = `${index + 1}: ${panel.title || (panel.map ? panel.scale.label : panel.y.label)}`;
    for (const series of panel.series) {
      const exact = series.x instanceof Float64Array ? value => value : value => value && shortestSingle(value);
      series.x.forEach((x, i) => rows.push([
        name, series.name, nameAt(panel.x, x) ?? exact(x),
        ...[series.y, series.low, series.high, series.shades].map(list => exact(list[i])),
      ]));
    }
    const grid = panel.map && gridOf(panel.map);
    const place = (axis, i) => {
      const at = grid[axis].first + i * grid[axis].step;
      return shortestSingle(Math.abs(at) < 1e-9 * Math.abs(grid[axis].step) ? 0 : at);
    };
    panel.map?.values.forEach((value, i) => rows.push([
      name, panel.scale.label, place('x', i % grid.x.count), place('y', Math.floor(i / grid.x.count)),
      null, null, Number.isFinite(value) ? shortestSingle(value) : null,
    ]));
  });
  return rows;
}

/** As many columns as fit, in rows that are about equally full. */
function gridFor(panels, width) {
  const widths = panels.map(panel => widthsOf(panel, panels.length === 1));
  const [least, most] = [0, 1].map(end => Math.max(...widths.map(each => each[end])));
  const fitting = Math.max(1, Math.floor((width + panelGap) / (least + panelGap)));
  const columns = Math.ceil(panels.length / Math.ceil(panels.length / fitting));
  return { columns, each: Math.min(most, (width + panelGap) / columns - panelGap) };
}

/** One legend serves all panels if no look has two meanings, and no name two looks. */
function sharedLegend(panels) {
  const withEntries = panels.filter(panel => panel.series.some(each => each.legend));
  const entries = new Map();
  for (const series of withEntries.flatMap(panel => panel.series).filter(each => each.legend)) {
    entries.set(JSON.stringify([series.legend, series.colour, series.dash]), series);
  }
  const all = [...entries.values()];
  const areDistinct = key => new Set(all.map(key)).size === all.length;
  const namesOf = panel => JSON.stringify(panel.series.filter(isResult).map(each => each.name));
  const serves = withEntries.length === panels.length &&
    panels.every(panel => namesOf(panel) === namesOf(panels[0])) &&
    areDistinct(each => each.legend) && areDistinct(each => each.colour + each.dash);
  return serves ? legendOf(all) : null;
}

class Figure {
  #index = 0;
  #drawn = { views: [] };
  #pending = Promise.resolve();
  #menus = [];

  constructor(node, gallery) {
    this.node = node;
    this.gallery = gallery;
    gallery.selectors.forEach((name, axis) => {
      const choices = [...new Set(gallery.views.map(view => view[axis]))];
      const menu = element('select');
      choices.forEach(choice => menu.add(new Option(choice || '(none)', choice)));
      menu.addEventListener('change', () => {
        const detail = { section: node.dataset.section, name, choice: menu.value };
        document.dispatchEvent(new CustomEvent('choose', { detail }));
      });
      this.#menus.push(menu);
      node.querySelector('.selectors').append(element('label', {}, name, menu));
    });
    // The figures of a section follow one another.
    document.addEventListener('choose', ({ detail }) => {
      if (detail.section === node.dataset.section) {
        this.choose(detail);
      }
    });
    offerCsv(node.querySelector('.csv'), () => ({
      name: [gallery.name, ...gallery.views[this.#drawn.index]].join('-').replace(/[^\p{L}\p{N}.=]+/gu, '-'),
      rows: figureRows(this.#drawn.view),
    }));
  }

  /** Not every combination need exist, so it goes to the view with that choice that changes least. */
  choose({ name, choice }) {
    const { selectors, views } = this.gallery;
    const axis = selectors.indexOf(name);
    const present = views[this.#index];
    let best = -1;
    views.forEach((view, index) => {
      const likeness = view.filter((each, i) => each === present[i]).length;
      if (axis >= 0 && view[axis] === choice && likeness > best) {
        [best, this.#index] = [likeness, index];
      }
    });
    this.#menus.forEach((menu, i) => (menu.value = views[this.#index][i]));
    this.draw();
  }

  /** Does nothing unless the view or the width has changed. */
  draw() {
    this.#pending = this.#pending.then(() => this.#redraw()).catch(fault => {
      this.node.querySelector('.panels').replaceChildren(`This figure could not be drawn: ${fault.message}`);
      console.error(fault);
    });
    return this.#pending;
  }

  async #redraw() {
    const [index, room] = [this.#index, this.node.clientWidth];
    if (room === 0 || (index === this.#drawn.index && room === this.#drawn.width)) {
      return;
    }
    const place = Number(this.node.dataset.chunk) + 1 + Math.floor(index / settings.viewsPerChunk);
    const view = (await chunk(place))[index % settings.viewsPerChunk];
    if (view.panels.some(panel => panel.series.filter(each => each.legend).length > longLegend)) {
      this.node.style.flexBasis = '100%';
    }
    const width = this.node.clientWidth;
    const { columns, each } = gridFor(view.panels, width);
    const legend = view.panels.length > 0 && sharedLegend(view.panels);
    const panels = await Promise.all(view.panels.map(panel => drawPanel(panel, each, !legend)));
    this.#drawn.views.forEach(old => old.finalize());
    this.#drawn = { index, width, view, views: panels.map(panel => panel.view) };
    const holder = this.node.querySelector('.panels');
    holder.style.gridTemplateColumns = `repeat(${columns || 1}, minmax(0, ${each || 0}px))`;
    holder.replaceChildren(...panels.map(panel => panel.made), legend || '');
    this.node.querySelector('.title').replaceChildren(...prose(view.title && `${view.title}.`));
    this.node.querySelector('.caption').replaceChildren(...prose(view.caption));
    this.node.dataset.view = index;
    hideReadout();
  }
}
