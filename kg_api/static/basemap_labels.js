// Names as images. MapLibre's own text needs glyph files, while a canvas uses the system's fonts.

const HALO_PX = 2;
const MAX_LINE_WIDTH_PX = 110;
const STREET_STYLE = { font: "10.5px", lineHeight: 13, colour: "#3d4450", canWrap: false };

/** @type {Record<string, typeof STREET_STYLE>} */
const STYLES = {
  city: { font: "700 15px", lineHeight: 19, colour: "#1b2230", canWrap: true },
  town: { font: "700 13px", lineHeight: 16, colour: "#1b2230", canWrap: true },
  suburb: { font: "600 11.5px", lineHeight: 14, colour: "#2c3442", canWrap: true },
  neighbourhood: { font: "600 10.5px", lineHeight: 13, colour: "#2c3442", canWrap: true },
  water: { font: "italic 11px", lineHeight: 14, colour: "#345a80", canWrap: true },
  park: { font: "italic 11px", lineHeight: 14, colour: "#356139", canWrap: true },
};

/** @type {CanvasRenderingContext2D | undefined} */
let sharedContext;

/** @param {string} id A label's kind, a space and its name. */
export function renderLabelImage(id) {
  const [kind, ...words] = id.split(" ");
  const { font, lineHeight, colour, canWrap } = STYLES[kind] ?? STREET_STYLE;
  const pixelRatio = Math.max(2, Math.ceil(devicePixelRatio));
  sharedContext ??= /** @type {CanvasRenderingContext2D} */ (
    document.createElement("canvas").getContext("2d", { willReadFrequently: true })
  );
  const context = sharedContext;
  const fullFont = `${font} system-ui, sans-serif`;
  context.font = fullFont;
  const lines = canWrap ? wrapWords(context, words) : [words.join(" ")];
  const textWidth = Math.max(...lines.map((line) => context.measureText(line).width));
  const width = Math.ceil(textWidth) + 2 * HALO_PX;
  // Resizing a canvas resets its state.
  context.canvas.width = pixelRatio * width;
  context.canvas.height = pixelRatio * (lines.length * lineHeight + 2 * HALO_PX);
  context.scale(pixelRatio, pixelRatio);
  Object.assign(context, {
    font: fullFont,
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
    lineWidth: 1.5 * HALO_PX,
    strokeStyle: "#ffffffe6",
    fillStyle: colour,
  });
  for (const draw of [context.strokeText, context.fillText]) {
    for (const [index, line] of lines.entries())
      draw.call(context, line, width / 2, HALO_PX + (index + 0.5) * lineHeight);
  }
  const image = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  return { image, pixelRatio };
}

/** @param {CanvasRenderingContext2D} context @param {string[]} words */
function wrapWords(context, [firstWord, ...otherWords]) {
  const lines = [firstWord];
  for (const word of otherWords) {
    const joined = `${lines.at(-1)} ${word}`;
    if (context.measureText(joined).width > MAX_LINE_WIDTH_PX) lines.push(word);
    else lines[lines.length - 1] = joined;
  }
  return lines;
}
