// Evaluates the expressions that Vega's parser makes of a chart. Vega would compile them, but the
// page's policy lets no text become code, and not every distribution has Vega's own interpreter.
// Only what chart.js leads to is here. Anything else throws.

const operators = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '===': (a, b) => a === b,
};

/** Vega leaves `round` and its like to Math, and puts an underscore before `scale` and its like. */
function callOf(name, values, functions) {
  return name in Math ? Math[name](...values) : functions[name.replace(/^_/, '')](...values);
}

/** `scope` holds Vega's `functions`, its `signals`, and the current `datum` and `item`. */
function valueOf(node, scope) {
  const of = part => valueOf(part, scope);
  switch (node.type) {
    case 'Literal':
      return node.value;
    case 'Identifier':
      return ['datum', 'item'].includes(node.name) ? scope[node.name] : scope.signals[`$${node.name}`];
    case 'ArrayExpression':
      return node.elements.map(of);
    case 'ObjectExpression':
      return Object.fromEntries(node.properties.map(({ key, value }) => [key.name ?? key.value, of(value)]));
    case 'MemberExpression':
      return of(node.object)[node.computed ? of(node.property) : node.property.name];
    case 'UnaryExpression':
      return operators[node.operator](0, of(node.argument));
    case 'BinaryExpression':
      return operators[node.operator](of(node.left), of(node.right));
    case 'ConditionalExpression':
      return of(of(node.test) ? node.consequent : node.alternate);
    case 'CallExpression':
      return callOf(node.callee.name, node.arguments.map(of), scope.functions);
    default:
      throw new Error(`A chart has an expression of an unknown kind, ${node.type}.`);
  }
}

/** Vega draws a box from one corner and its size, where a chart may give both ends. */
function setSize(item, start, end, size) {
  [item[start], item[end]] = [Math.min(item[start], item[end]), Math.max(item[start], item[end])];
  item[size] = item[end] - item[start];
}

/** The function that sets a mark's items, and says whether one has changed. */
function encoder({ functions }, { marktype, channels }) {
  const isBox = ['rect', 'image'].includes(marktype);
  return (item, signals) => {
    const scope = { functions, signals, item, datum: item.datum };
    let hasChanged = false;
    for (const [name, { ast }] of Object.entries(channels)) {
      const value = valueOf(ast, scope);
      hasChanged ||= item[name] !== value;
      item[name] = value;
    }
    if (isBox) {
      setSize(item, 'x', 'x2', 'width');
      setSize(item, 'y', 'y2', 'height');
    } else if (marktype === 'area') {
      item.height = item.y2 - item.y;
    }
    return hasChanged;
  };
}

/** What a Vega view takes as its `expr`. */
const interpreter = {
  operator: ({ functions }, { ast }) => signals => valueOf(ast, { functions, signals }),
  parameter: ({ functions }, { ast }) => (datum, signals) => valueOf(ast, { functions, signals, datum }),
  encode: encoder,
};
