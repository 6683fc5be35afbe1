// Names the font that a reader lacks, since a browser only draws a box.

const fontsByScript = [
  [/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u, 'Noto Sans CJK'],
  [/\p{Extended_Pictographic}/u, 'Noto Color Emoji'],
  [/./u, 'the Noto Sans of its script'],
];
const triedCharacters = new Set();
const glyphCanvas = new OffscreenCanvas(32, 32).getContext('2d', { willReadFrequently: true });

function pixelsOf(character) {
  glyphCanvas.clearRect(0, 0, 32, 32);
  glyphCanvas.font = `20px ${font}`;
  glyphCanvas.fillText(character, 2, 24);
  return glyphCanvas.getImageData(0, 0, 32, 32).data.join();
}

function noteMissingFonts(node) {
  const isNew = character => !triedCharacters.has(character) && triedCharacters.add(character);
  const unusual = (node.textContent.match(/(?![\0-\u03ff])[\p{L}\p{S}]/gu) ?? []).filter(isNew);
  const box = unusual.length > 0 && pixelsOf('\u{10FFFD}');
  const missing = unusual.find(character => pixelsOf(character) === box);
  if (missing && !document.getElementById('fonts')) {
    const code = missing.codePointAt(0).toString(16).toUpperCase().padStart(4, '0');
    const [, name] = fontsByScript.find(([script]) => script.test(missing));
    const text = `This device has no font for some names, such as U+${code}. Install ${name}.`;
    document.querySelector('h1').after(element('div', { id: 'fonts', class: 'fault' }, element('p', {}, text)));
  }
}
