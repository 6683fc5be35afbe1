// Unpacks what chunks.cpp packs: a line of JSON, and the arrays that it points into.

const chunks = new Map();

function roundedCells({ at, count, columns, low, step }, bytes) {
  const nextInteger = () => {
    let bits = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      more = bytes[at] >= 0x80;
      bits |= (bytes[at++] & 0x7f) << shift;
    }
    return bits & 1 ? -(bits + 1) / 2 : bits / 2;
  };
  const steps = new Int32Array(count);
  for (let i = 0; i < count; ++i) {
    const hasLeft = i % columns > 0;
    const left = hasLeft ? steps[i - 1] : 0;
    const below = steps[i - columns] ?? 0;
    const corner = hasLeft ? (steps[i - columns - 1] ?? 0) : 0;
    steps[i] = nextInteger() + left + below - corner;
  }
  return Float32Array.from(steps, each => (each === 0 ? NaN : low + (each - 1) * step));
}

function arrayAt(place, bytes) {
  if (place.array === 'steps') {
    return roundedCells(place, bytes);
  }
  const Type = place.array === 'float' ? Float32Array : Float64Array;
  return new Type(bytes.slice(place.at, place.at + place.count * Type.BYTES_PER_ELEMENT).buffer);
}

async function unpack(number) {
  const text = atob(document.getElementById(`chunk${number}`).textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) {
    packed[i] = text.charCodeAt(i);
  }
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream('deflate'));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf('\n'.charCodeAt(0));
  const arrays = bytes.subarray(end + 1);
  const description = new TextDecoder().decode(bytes.subarray(0, end));
  return JSON.parse(description, (_, value) => (value?.array ? arrayAt(value, arrays) : value));
}

function chunk(number) {
  if (!chunks.has(number)) {
    chunks.set(number, unpack(number));
  }
  return chunks.get(number);
}

const settings = await chunk(0);
