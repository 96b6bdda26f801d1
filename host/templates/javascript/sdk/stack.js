// Names the author's own files and lines in a stack. The build ends the bundle with its source map.

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * The numbers of one segment of a source map: five bits in each digit, and the sign in the lowest.
 * @param {string} segment
 */
function numbersOf(segment) {
  const numbers = [];
  let value = 0;
  let shift = 0;
  for (const digit of Array.from(segment, (letter) => DIGITS.indexOf(letter))) {
    value += (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    numbers.push(value & 1 ? -(value >> 1) : value >> 1);
    value = shift = 0;
  }
  return numbers;
}

/**
 * The file and line that a place in the bundle came from.
 * @type {(map: { sources: string[], mappings: string }, line: number, column: number) => string | undefined}
 */
function origin(map, line, column) {
  let [source, sourceLine] = [0, 0];
  let found;
  for (const [index, segments] of map.mappings.split(";", line).entries()) {
    let start = 0;
    for (const [right, sources = 0, lines = 0] of segments ? segments.split(",").map(numbersOf) : []) {
      start += right;
      source += sources;
      sourceLine += lines;
      if (index === line - 1 && (start < column || !found)) found = `${map.sources[source]}:${sourceLine + 1}`;
    }
  }
  return found;
}

/**
 * An error's message and its stack, without the frames of the SDK and the engine.
 * @param {Error} error
 */
export function describeError(error) {
  const map = JSON.parse(atob(Reflect.get(globalThis, "cofferdamSourceMap")));
  const lines = [String(error)];
  for (const [, name, line, column] of (error.stack ?? "").matchAll(/^(.*)@.*bundle\.js:(\d+):(\d+)$/gm)) {
    const place = origin(map, Number(line), Number(column));
    if (place && !/(^|\/)sdk\//.test(place)) lines.push(`  at ${place}${name && ` in ${name}`}`);
  }
  return lines.join("\n");
}
