import { type Document, isAlias, isPair, isScalar, type Node, Scalar, visit } from 'yaml'

// YAML gives a value its type by its look: `0010` is 10, and `"10"` is text. Here its place decides instead. A place is
// the keys that lead to a value, with spaces between them.

const placesOf = (...places: string[]): RegExp => new RegExp(`^(?:${places.join('|')})$`, 's')
const API = '(?:apis|defaults)'
const STEP = 'steps(?: steps)?'

/** What is compared with text or sent as text, even if it looks like a number or like `true`. */
const TEXT = placesOf(
  'build name',
  'apis (?:when equals|persistedQueries)',
  `${API} candidate headers .+`,
  '(?:apis )?(?:waivers (?:reason|by)|rules pattern)',
  `${STEP} (?:(?:headers|form) .+|expect \\$\\.headers.+|body|name)`,
  '(?:legacy|candidate) env .+',
  'stubs \\S+ (?:headers .+|body)',
)
/** A result code may be a number or a boolean in JSON, so it is text only if that would change how it is spelled. */
const CODE = placesOf(`${API} success equals`)
/** Data keeps its numbers, but for spellings that only a code or a telephone number has. */
const DATA = placesOf(`${STEP} (?:json|expect)(?: .+)?`, 'stubs \\S+ json(?: .+)?')
const NUMBER = placesOf(
  `${API} (?:ratio|maxPerSecond|settleMs|retry \\w+|cutover (?:share|max\\w+))`,
  '(?:apis )?waivers (?:tolerance|statuses \\w+)',
  'stubs \\S+ status',
)
const SWITCH = placesOf('paused', `${API} (?:verify|candidate keepHost|cutover compare)`, `${STEP} output`)

/** Gives each key and value the type that its place calls for, from what was typed. */
export function keepTypedText(document: Document): void {
  function asTyped(key: unknown, node: Node, ancestors: readonly unknown[]): Scalar | undefined {
    const scalar = isAlias(node) ? node.resolve(document) : node
    if (!isScalar(scalar) || scalar.source === undefined) return undefined
    const { value, source } = scalar
    const place = ancestors
      .flatMap((each) =>
        isPair(each) && isScalar(each.key) && each.key.source !== '<<' ? (each.key.source ?? each.key.value) : [],
      )
      .join(' ')
    const isGuessed = typeof value === 'number' || typeof value === 'boolean'
    const meant = key === 'key' ? (isGuessed ? source : value) : meantAt(place, value, source)
    return Object.is(meant, value)
      ? undefined
      : Object.assign(new Scalar(meant), { range: node.range, anchor: node.anchor })
  }
  visit(document, { Scalar: asTyped, Alias: asTyped })
}

function meantAt(place: string, value: unknown, source: string): unknown {
  switch (typeof value) {
    case 'boolean':
      return TEXT.test(place) ? source : value
    case 'number': {
      const isCode = CODE.test(place) ? source !== String(value) : DATA.test(place) && /^(?:\+|0[\dxo])/.test(source)
      return isCode || TEXT.test(place) ? source : value
    }
    case 'string':
      if (/^\d+(?:\.\d+)?$/.test(value) && NUMBER.test(place)) return Number(value)
      return /^(?:true|yes|on|false|no|off)$/i.test(value) && SWITCH.test(place) ? /^(?:t|y|on)/i.test(value) : value
    default:
      return value
  }
}

/** A value with brackets inside it, such as `GET /users/{id}` or `$.body.items[*]`. */
const WITH_BRACKETS = /(?<=: +|[[,] *)[^\s"'{}[\],:](?:[^,{}[\]:]|:(?! ))*(?:(?:\{[^{}]*\}|\[[^[\]]*\])[^,{}[\]]*)+/

/** How to write a line that fails to parse because YAML took a value's brackets for its own. */
export function quotingHint(line: string): string | undefined {
  const value = WITH_BRACKETS.exec(line.slice(0, 500).replace(/"[^"]*"|'[^']*'/g, '""'))?.[0].trim()
  return value && `inside { } or [ ], a value with brackets needs quotes. Write '${value}'`
}
