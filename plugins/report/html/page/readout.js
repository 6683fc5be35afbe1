// Tells the value under the pointer, or at a cursor that the arrow keys move.

const tip = element('div', { id: 'tip', role: 'status', hidden: '' });
const ring = element('div', { id: 'ring', hidden: '' });
document.body.append(tip, ring);

function hideReadout() {
  tip.hidden = ring.hidden = true;
}

const nameAt = (axis, at) => axis.ticks.find(tick => tick.at === at && tick.isName)?.label;

function placeText(axis, name, at) {
  return `${axis.label || name}: ${nameAt(axis, at) ?? shortNumber(at, 5)}`;
}

/** A cursor is a cell's column and row. */
function cellReader(panel, view) {
  const { map } = panel;
  const grid = gridOf(map);
  const indexAt = (name, pixel) =>
    Math.round((view.scale(name).invert(pixel) - grid[name].first) / grid[name].step);
  return {
    sizes: () => [map.columns, map.rows],
    nearest(across, down) {
      const [column, row] = [indexAt('x', across), indexAt('y', down)];
      return column >= 0 && column < map.columns && row >= 0 && row < map.rows ? [column, row] : null;
    },
    read([column, row]) {
      const [x, y] = [grid.x.first + column * grid.x.step, grid.y.first + row * grid.y.step];
      const value = map.values[row * map.columns + column];
      const shown = Number.isFinite(value) ? shortNumber(value) : 'none';
      const lines = [`${panel.scale.label || 'value'}: ${shown}`];
      return { x, y, lines: [...lines, placeText(panel.x, 'x', x), placeText(panel.y, 'y', y)] };
    },
  };
}

/** A cursor is a point's place in its series, and the series'. */
function pointReader(panel, view) {
  const reach = 40;
  const results = panel.series.filter(series => isResult(series) && series.x.length > 0);
  return {
    sizes: ([, which]) => [results[which]?.x.length ?? 0, results.length],
    nearest(across, down) {
      const [toX, toY] = [view.scale('x'), view.scale('y')];
      let [best, least] = [null, reach];
      results.forEach((series, which) => series.x.forEach((x, i) => {
        const [top, base] = [toY(series.y[i]), series.style === 'bars' ? toY(0) : NaN];
        const isOnBar = (down - top) * (down - base) < 0;
        const distance = Math.hypot(toX(x) - across, isOnBar ? 0 : top - down);
        if (distance <= least) {
          [best, least] = [[i, which], distance];
        }
      }));
      return best;
    },
    read([i, which]) {
      const { name, x, y, low, high, shades } = results[which];
      const range = low.length > 0 ? ` [${shortNumber(low[i])}, ${shortNumber(high[i])}]` : '';
      const lines = [name];
      if (!panel.isDrawing) {
        lines.push(placeText(panel.y, 'y', y[i]) + range, placeText(panel.x, 'x', x[i]));
      }
      if (shades.length > 0) {
        lines.push(`${panel.scale.label}: ${shortNumber(shades[i])}`);
      }
      return { x: x[i], y: y[i], lines: lines.filter(Boolean) };
    },
  };
}

/** Where the plot's corner is in the window, and how much the image has been shrunk to fit. */
function plotOrigin(holder, view) {
  const image = holder.querySelector('svg');
  const box = image.getBoundingClientRect();
  const zoom = box.width / image.getAttribute('width');
  const [left, top] = view.origin();
  const padding = view.padding();
  return { left: box.left + zoom * (left + padding.left), top: box.top + zoom * (top + padding.top), zoom };
}

function showReadout({ x, y, lines }, holder, view) {
  const { left, top, zoom } = plotOrigin(holder, view);
  const [across, down] = [left + zoom * view.scale('x')(x), top + zoom * view.scale('y')(y)];
  tip.replaceChildren(...lines.map(line => element('div', {}, line)));
  tip.hidden = ring.hidden = false;
  const gap = 12;
  const fitsRight = across + gap + tip.offsetWidth < document.documentElement.clientWidth;
  const tipLeft = Math.max(0, fitsRight ? across + gap : across - gap - tip.offsetWidth);
  tip.style.translate = `${scrollX + tipLeft}px ${scrollY + Math.max(0, down - gap - tip.offsetHeight)}px`;
  ring.style.translate = `${scrollX + across}px ${scrollY + down}px`;
}

const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

function addReadout(holder, panel, view) {
  const reader = (panel.map ? cellReader : pointReader)(panel, view);
  let cursor = null;
  const moveTo = place => {
    cursor = place;
    return place ? showReadout(reader.read(place), holder, view) : hideReadout();
  };
  const follow = event => {
    const { left, top, zoom } = plotOrigin(holder, view);
    moveTo(reader.nearest((event.clientX - left) / zoom, (event.clientY - top) / zoom));
  };
  holder.addEventListener('pointermove', follow);
  holder.addEventListener('click', follow);
  holder.addEventListener('pointerleave', event => event.pointerType === 'mouse' && moveTo(null));
  holder.addEventListener('blur', () => moveTo(null));
  holder.addEventListener('keydown', event => {
    if (event.key === 'Escape') {
      moveTo(null);
    } else if (event.key in arrows && reader.sizes([0, 0])[1] > 0) {
      event.preventDefault();
      const stride = event.shiftKey ? 10 : 1;
      const [i, j] = cursor?.map((at, axis) => at + stride * arrows[event.key][axis]) ?? [0, 0];
      const within = (at, size) => Math.min(Math.max(at, 0), size - 1);
      const second = within(j, reader.sizes([0, 0])[1]);
      moveTo([within(i, reader.sizes([0, second])[0]), second]);
    }
  });
}
