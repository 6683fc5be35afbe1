// Puts Vega together from `packages`, which embed.cmake writes before this file.

const loaded = new Map();

function load(name) {
  if (!loaded.has(name)) {
    const exports = {};
    loaded.set(name, exports);
    // The one that is absent holds only map projections, which no figure uses.
    packages[name]?.(exports, { exports }, load);
  }
  return loaded.get(name);
}

for (const name of ['vega-transforms', 'vega-view-transforms', 'vega-encode', 'vega-geo']) {
  Object.assign(load('vega-dataflow').transforms, load(name));
}

const { interpolateColors } = load('vega-scale');

function vegaView(specification) {
  const { View } = load('vega-view');
  const runtime = load('vega-parser').parse(specification, null, { ast: true });
  return new View(runtime, {
    expr: interpreter,
    renderer: 'svg',
    logLevel: load('vega-util').Warn,
  });
}
