// Frameworks write the varying parts of a route in many ways. This file reads them all into one form.

/** `**`, `*path`, `{*path}`, `{path...}`, `{path:.*}`, `<path:name>`, `[...slug]`, `:path*`, `(.*)` and the like. */
const REST =
  /^(?:\*\*|\*[a-z]\w*|:\*\*?\w*|\{(?:\*\*?\w*|\+\w+|\w+(?:\.\.\.|[+*]|=\*\*|:(?:path|\.[*+])))\}|<path:\w+>|<\w+(?:\.\.|:path)>|\[\[?\.\.\.\w+\]\]?|:\w+(?:[*+]|\.\.\.|:(?:path|\.[*+]))|(?::\w+)?\(\.[*+]\)|\.[*+])$/
/** `<id>`, `<slug:title>`, `[id]` and `${id}` as a whole segment. */
const PARAMETER = /^(?:<(?:(?:str|string|slug):)?([\w-]+)>|\[([\w-]+)\]|\$?\{([^{}]+)\})$/
/** What varies inside a segment: `*`, `{name}`, `<name>`, `<int:id>`, `[name]`, or `:name` after punctuation. */
const PLACEHOLDER =
  /(\*|\$?\{[\w-]+\}|<(?:(?:str|string|slug|int|uuid):)?[\w-]+>|\[[a-z_]\w+\]|(?<=[-.(@~]):[a-z_]\w*)/i
/** Rails lists each route with this ending. */
const FORMAT = /\(\.:format\)$/

/** A path template with each whole-segment parameter as `:name`, and the rest of the path as `*`. */
export function plainTemplate(template: string): string {
  return template
    .replace(FORMAT, '')
    .split('/')
    .map((segment) => (REST.test(segment) ? '*' : segment.replace(PARAMETER, ':$1$2$3')))
    .join('/')
}

/** The first segment of a plain template that looks like a pattern, but is none that can be honoured. */
export function unknownPattern(template: string): string | undefined {
  return template.split('/').find((segment) => {
    // An optional part, as in `/:id(/:page)`, leaves a bracket open.
    if (segment.startsWith(':')) return /[({[]$/.test(segment)
    const text = segment.split(PLACEHOLDER).filter((_, i) => i % 2 === 0)
    return segment.includes('**') || /[<>{}[\]|^\\]|.\$$|\([^)]*$|^[^(]*\)|^\(|\.\+/.test(text.join('x'))
  })
}

/** The source of an RE2 expression for a segment that is part text and part placeholder. Undefined for plain text. */
export function segmentPattern(segment: string): string | undefined {
  const pieces = segment.split(PLACEHOLDER)
  if (pieces.length === 1) return undefined
  return pieces
    .map((piece, i) => (i % 2 === 0 ? piece.replace(/[^\w\P{ASCII}]/gu, '\\$&') : expressionOf(piece)))
    .join('')
}

function expressionOf(placeholder: string): string {
  if (placeholder === '*') return '.*'
  if (placeholder.startsWith('<int:')) return '\\d+'
  return placeholder.startsWith('<uuid:') ? '[\\da-fA-F-]{32,36}' : '[^/]+'
}
