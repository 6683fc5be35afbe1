// A panel as a Vega specification. Its texts are the values of signals and data, and never part of
// an expression.

const fontSize = 11;
const font = getComputedStyle(document.body).fontFamily;
const shapes = ['circle', 'square', 'triangle-up', 'diamond', 'triangle-down'];
const dashes = [[1, 0], [6, 3], [2, 2], [7, 2, 2, 2]];
const guideDash = [4, 4];
const contourLevels = 8;

const ruler = document.createElement('canvas').getContext('2d');
ruler.font = `${fontSize}px ${font}`;
const textWidth = text => ruler.measureText(text).width;

const hasLine = series => ['line', 'both', 'guide'].includes(series.style);
const hasPoints = series => ['points', 'both'].includes(series.style);
const isResult = series => !['guide', 'links'].includes(series.style);
const coloursOf = scale => (scale.isDiverging ? settings.diverging : settings.sequential);

/** From a value to its colour, as red, green and blue. */
function colouring(scale) {
  const between = interpolateColors(coloursOf(scale));
  const table = Array.from({ length: 256 }, (_, i) => between(i / 255).match(/\d+/g).map(Number));
  const [low, high] = scale.range;
  return value => table[Math.round(255 * Math.min(Math.max((value - low) / (high - low), 0), 1))];
}

/** The distance between a map's cells along an axis, and its outer edges. */
function cellsAlong([first, last], count) {
  const step = count > 1 ? (last - first) / (count - 1) : 1;
  return { first, step, count, low: first - step / 2, high: last + step / 2 };
}

const gridOf = map => ({ x: cellsAlong(map.x, map.columns), y: cellsAlong(map.y, map.rows) });

function mapImage(map, scale) {
  const canvas = element('canvas', { width: map.columns, height: map.rows });
  const image = new ImageData(map.columns, map.rows);
  const colourOf = colouring(scale);
  map.values.forEach((value, i) => {
    if (Number.isFinite(value)) {
      const fromTop = map.rows - 1 - Math.floor(i / map.columns);
      const pixel = 4 * (fromTop * map.columns + (i % map.columns));
      image.data.set(colourOf(value), pixel);
      image.data[pixel + 3] = 255;
    }
  });
  canvas.getContext('2d').putImageData(image, 0, 0);
  return canvas;
}

const onX = field => ({ scale: 'x', field });
const onY = field => ({ scale: 'y', field });
const own = field => ({ field });
const fixed = value => ({ value });
const mark = (type, data, update) => ({ type, from: { data }, encode: { update }, aria: false });

function addMap({ map, scale }, width, height, data, marks) {
  const { x, y } = gridOf(map);
  data.push({ name: 'map', values: [{ image: mapImage(map, scale), x, y }] });
  marks.push(mark('image', 'map', {
    image: own('image'), aspect: fixed(false), smooth: fixed(false),
    x: onX('x.low'), x2: onX('x.high'), y: onY('y.high'), y2: onY('y.low'),
  }));
  if (map.hasContours) {
    const [low, high] = scale.range;
    const values = Array.from(map.values, value => (Number.isFinite(value) ? value : low));
    data.push({
      name: 'contours',
      values: [{ width: map.columns, height: map.rows, values }],
      transform: [{
        type: 'isocontour',
        thresholds: Array.from({ length: contourLevels },
                               (_, i) => low + ((high - low) * (i + 0.5)) / contourLevels),
        scale: [width / map.columns, -height / map.rows],
        translate: [0, height],
      }],
    });
    marks.push({
      ...mark('path', 'contours', { stroke: fixed('#0007'), strokeWidth: fixed(0.6) }),
      transform: [{ type: 'geopath', field: 'datum.contour' }],
    });
  }
  data.push({
    name: 'rules',
    values: [...map.xRules.map(at => ({ x: at, x2: at, y: y.low, y2: y.high })),
             ...map.yRules.map(at => ({ x: x.low, x2: x.high, y: at, y2: at }))],
  });
  marks.push(mark('rule', 'rules', {
    x: onX('x'), x2: onX('x2'), y: onY('y'), y2: onY('y2'), stroke: fixed('white'),
  }));
}

/** A panel's series as the rows of each kind of mark. */
function seriesRows(panel) {
  const rows = { bands: [], bars: [], ranges: [], links: [], lines: [], points: [] };
  const colourOf = panel.scale && !panel.map ? colouring(panel.scale) : null;
  const floor = panel.y.log ? panel.y.range[0] : -Infinity;
  const isCrowded = panel.series.length > 12;
  panel.series.forEach((series, group) => {
    const count = series.x.length;
    const isShaded = colourOf && series.shades.length > 0;
    const hasBand = hasLine(series) && count > 1;
    const size = panel.isDrawing ? 130 : count > 40 ? 12 : 36;
    series.x.forEach((x, i) => {
      const y = series.y[i];
      if ((panel.x.log && x <= 0) || (panel.y.log && y <= 0)) {
        return;
      }
      const colour = isShaded ? `rgb(${colourOf(series.shades[i])})` : series.colour;
      const point = { group, x, y, colour };
      if (series.low.length > 0) {
        const low = Math.max(series.low[i], floor);
        (hasBand ? rows.bands : rows.ranges).push({ ...point, low, high: series.high[i] });
      }
      if (series.style === 'bars') {
        rows.bars.push({ ...point, left: x - 0.3, right: x + 0.3, base: Math.max(0, floor) });
      } else if (series.style === 'links' && i % 2 === 1) {
        rows.links.push({ ...point, x2: series.x[i - 1], y2: series.y[i - 1] });
      } else if (hasLine(series)) {
        const isGuide = series.style === 'guide';
        const dash = isGuide ? guideDash : dashes[series.dash];
        rows.lines.push({ ...point, dash, width: isGuide || isCrowded ? 1 : 1.8 });
      }
      if (hasPoints(series) || (series.style === 'line' && count === 1)) {
        rows.points.push({ ...point, size, shape: shapes[series.mark] });
      }
    });
  });
  return rows;
}

const byGroup = (data, type, update) => ({
  type: 'group', aria: false,
  from: { facet: { name: `one_of_${data}`, data, groupby: 'group' } },
  marks: [mark(type, `one_of_${data}`, update)],
});

const seriesMarks = {
  bands: byGroup('bands', 'area', {
    x: onX('x'), y: onY('low'), y2: onY('high'), fill: own('colour'), fillOpacity: fixed(0.18),
  }),
  bars: mark('rect', 'bars', {
    x: onX('left'), x2: onX('right'), y: onY('y'), y2: onY('base'), fill: own('colour'),
  }),
  ranges: mark('rule', 'ranges', {
    x: onX('x'), y: onY('low'), y2: onY('high'), stroke: own('colour'), strokeWidth: fixed(1.3),
  }),
  links: mark('rule', 'links', {
    x: onX('x'), y: onY('y'), x2: onX('x2'), y2: onY('y2'), stroke: own('colour'),
  }),
  lines: byGroup('lines', 'line', {
    x: onX('x'), y: onY('y'), stroke: own('colour'), strokeWidth: own('width'), strokeDash: own('dash'),
  }),
  points: mark('symbol', 'points', {
    x: onX('x'), y: onY('y'), fill: own('colour'), size: own('size'), shape: own('shape'),
  }),
};

/**
 * Guides are named in the margin, where no result can cross the name. The last one's rises and the
 * others' drop, so that two close guides keep theirs apart.
 */
function addGuideNames(panel, isNarrow, data, marks) {
  const guides = panel.series.filter(each => each.style === 'guide' && each.name && each.y.length);
  data.push({
    name: 'guides',
    values: guides.map(guide => {
      const lines = isNarrow ? guide.name.split(' ') : [guide.name];
      const rise = guide === guides.at(-1) ? fontSize * (lines.length - 0.6) : -0.4 * fontSize;
      return { lines, y: guide.y.at(-1), shift: guides.length > 1 ? -rise : 0 };
    }),
  });
  marks.push(mark('text', 'guides', {
    x: { signal: 'width + 3' }, y: onY('y'), dy: own('shift'), text: own('lines'),
    baseline: fixed('middle'), lineHeight: fixed(fontSize), fill: fixed('#666'),
  }));
}

/** Named ticks are turned if they do not fit, and thinned so that none runs into another. */
function chosenTicks(axis, isX, length) {
  const along = axis.log ? Math.log : value => value;
  const [low, high] = axis.range.map(along);
  const widest = Math.max(...axis.ticks.map(tick => textWidth(tick.label)));
  const hasWords = axis.ticks.some(tick => Number.isNaN(Number(tick.label)));
  const isTurned = isX && hasWords && (widest + 6) * axis.ticks.length > length;
  const room = isX && !isTurned ? widest + 5 : fontSize * (isTurned ? 1.5 : 1.15);
  const ticks = [];
  let freeFrom = -Infinity;
  for (const tick of axis.ticks.toSorted((a, b) => a.at - b.at)) {
    const place = (length * (along(tick.at) - low)) / (high - low);
    if (place >= freeFrom) {
      ticks.push(tick);
      freeFrom = place + room;
    }
  }
  return { ticks, isTurned };
}

/** Lines that are about as long as the axis, at most. */
function titleLines(title, length) {
  const lines = [];
  for (const word of title.split(' ')) {
    if (lines.length > 0 && textWidth(`${lines.at(-1)} ${word}`) <= length + 20) {
      lines.push(`${lines.pop()} ${word}`);
    } else {
      lines.push(word);
    }
  }
  return lines;
}

function addAxis(panel, name, length, specification) {
  const [axis, isX] = [panel[name], name === 'x'];
  const made = {
    scale: name, orient: isX ? 'bottom' : 'left', grid: !isX && !panel.map, aria: false,
    title: axis.label ? { signal: `${name}Title` } : undefined,
  };
  specification.signals.push({ name: `${name}Title`, value: titleLines(axis.label, length) });
  if (axis.ticks.length > 0) {
    const { ticks, isTurned } = chosenTicks(axis, isX, length);
    specification.signals.push({ name: `${name}Places`, value: ticks.map(tick => tick.at) },
                               { name: `${name}Names`, value: ticks.map(tick => tick.label) });
    const text = { signal: `${name}Names[indexof(${name}Places, datum.value)]` };
    Object.assign(made, { values: { signal: `${name}Places` }, encode: { labels: { update: { text } } } });
    if (isTurned) {
      Object.assign(made, { labelAngle: -50, labelAlign: 'right', labelBaseline: 'middle' });
    }
  } else {
    const tickCount = Math.max(2, Math.round(length / (isX ? 65 : 40)));
    Object.assign(made, { tickCount, format: '.6~g', labelOverlap: true, labelSeparation: 4 });
  }
  specification.axes.push(made);
}

/** `width` and `height` are those of the plot, around which the labels go. */
function chartOf(panel, width, height) {
  const scale = (name, range) => ({
    name, range, type: panel[name].log ? 'log' : 'linear', domain: panel[name].range, zero: false,
  });
  const [data, plotted] = [[], []];
  if (panel.map) {
    addMap(panel, width, height, data, plotted);
  }
  for (const [name, values] of Object.entries(seriesRows(panel))) {
    if (values.length > 0) {
      data.push({ name, values });
      plotted.push(seriesMarks[name]);
    }
  }
  const frame = { width: { signal: 'width' }, height: { signal: 'height' }, clip: fixed(true) };
  const specification = {
    width, height, padding: 3, autosize: 'pad', data, signals: [], axes: [],
    scales: [scale('x', 'width'), scale('y', 'height')],
    marks: [{ type: 'group', aria: false, encode: { update: frame }, marks: plotted }],
    config: {
      text: { font, fontSize: fontSize - 1 },
      axis: {
        labelFont: font, labelFontSize: fontSize, labelColor: '#444', labelLimit: 0,
        titleFont: font, titleFontSize: fontSize, titleFontWeight: 'normal', titleColor: '#1c1c1c',
        gridColor: '#e9e9e9', domainColor: '#777', tickColor: '#777', tickSize: 4,
      },
    },
  };
  addGuideNames(panel, width < 300, data, specification.marks);
  if (!panel.isDrawing) {
    addAxis(panel, 'x', width, specification);
    addAxis(panel, 'y', height, specification);
  }
  return specification;
}
