export const CODE_TYPE = /^\s*(?:|module|text\/css|(?:text|application)\/(?:x-)?(?:java|ecma)script)\s*$/i
/** A template literal, or a string that goes on in the next line, holds its indentation. */
const MAY_HOLD_LINES = /`|\\\n/

/** The text of a script or a style sheet, without its indentation wherever that is sure to mean nothing. */
export function unindented(text: string, type = ''): string {
  if (!CODE_TYPE.test(type) || MAY_HOLD_LINES.test(text)) return text.trim()
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join('\n')
}
