import fc from 'fast-check'
import { typed } from './responses.js'

export const page = (body: string | Buffer, ...headers: string[]) => typed('text/html; charset=utf-8', body, ...headers)

/** A token of this length that is another for each seed. */
export const token = (seed: number, length = 32) => `k${seed}Qx7Zp2Lm9Vb4`.repeat(length).slice(0, length)
export const csrfField = (value: string, name = 'csrfmiddlewaretoken') =>
  `<input type="hidden" name="${name}" value="${value}">`

/** A page as its author meant it. A string is a word, or a space that is shown. */
export type Model = string | { tag: string; attributes: Record<string, string>; children: Model[] }

const word = fc.constantFrom('10.50', 'Fee', '<b>', 'a&b', '&amp;', '"é"', 'x\u00a0y', "it's")
const attributes = fc.record(
  { class: fc.constantFrom('a', 'a b', 'b c d'), title: word, id: fc.constantFrom('one', 'row-2'), lang: word },
  { requiredKeys: [] },
)
const element = (tags: string[], children: fc.Arbitrary<Model[]>) =>
  fc.record({ tag: fc.constantFrom(...tags), attributes, children })
const some = (item: fc.Arbitrary<Model>) => fc.array(item, { minLength: 1, maxLength: 3 })
const line = (depth: number): fc.Arbitrary<Model[]> =>
  fc
    .array(fc.tuple(depth > 0 ? fc.oneof(word, element(['span', 'em'], line(depth - 1))) : word, fc.boolean()), {
      minLength: 1,
      maxLength: 3,
    })
    .map((items) => items.flatMap(([item, spaced], i) => (spaced && i > 0 ? [' ', item] : [item])))
const block = (depth: number): fc.Arbitrary<Model> =>
  fc.oneof(
    element(['p', 'h2', 'div'], line(2)),
    element(['pre'], fc.tuple(word, fc.constantFrom(' ', '  ', '\n'), word)),
    element(['ul'], some(element(['li'], line(1)))),
    element(['table'], some(element(['tr'], some(element(['td'], line(1)))))),
    ...(depth > 0 ? [element(['div', 'section'], some(block(depth - 1)))] : []),
  )
export const models = element(['main'], some(block(2)))

/** Writes a page down. `pick` chooses among that many spellings. */
export function spell(model: Model, pick: (choices: number) => number, inPre = false): string {
  const one = (...choices: string[]) => choices[pick(choices.length)] as string
  const shuffled = <T>(items: T[]) => items.reduce<T[]>((all, item) => all.toSpliced(pick(all.length + 1), 0, item), [])
  const escaped = (text: string) =>
    text.replace(/[<>&"'é\u00a0]/g, (found) =>
      one(`&#${found.charCodeAt(0)};`, `&#x${found.charCodeAt(0).toString(16)};`),
    )
  if (model === ' ' && !inPre) return one(' ', '\n\t', ' <!-- note --> ', '\r\n')
  if (typeof model === 'string') return one(escaped(model), model.replaceAll('&', '&amp;').replaceAll('<', '&lt;'))

  const { tag, children } = model
  const cased = (name: string) => one(name, name.toUpperCase())
  const layout = () => (tag === 'span' || tag === 'em' ? '' : one('', '\n  ', ' '))
  const inner = () => (tag === 'pre' ? '' : layout())
  const written = shuffled(Object.entries(model.attributes)).map(([name, value]) => {
    const text = escaped(name === 'class' ? shuffled(value.split(' ')).join(one(' ', '  ')) : value)
    return ` ${cased(name)}${one('=', ' = ')}${one(`"${text}"`, `'${text}'`, text.includes(' ') ? `"${text}"` : text)}`
  })
  const content = children.map((child) => spell(child, pick, tag === 'pre')).join('')
  const body = tag === 'table' ? one(content, `<tbody>${content}</tbody>`) : content
  const end = /^(?:li|td|tr)$/.test(tag) ? one('', `</${tag}>`) : `</${cased(tag)}>`
  return `${layout()}<${cased(tag)}${written.join('')}>${inner()}${body}${inner()}${end}${layout()}`
}

/** Every page that one real edit makes of this one. */
export function* edits(model: Model): Generator<Model> {
  if (typeof model === 'string') return yield* model.trim() ? [`${model}0`, model.slice(1)] : ['', '\u00a0']
  const { attributes, children } = model
  yield { ...model, attributes: { ...attributes, class: `${attributes.class ?? ''} z` } }
  yield { ...model, attributes: { ...attributes, title: `${attributes.title ?? ''} ` } }
  if (model.tag === 'em' || model.tag === 'p') yield { ...model, tag: model.tag === 'p' ? 'div' : 'span' }
  for (const [i, child] of children.entries()) {
    yield { ...model, children: children.toSpliced(i, 1) }
    if (child !== ' ') yield { ...model, children: children.toSpliced(i, 0, child) }
    if (i > 0 && typeof child === 'string' && child !== ' ' && children[i - 1] !== ' ')
      yield { ...model, children: children.toSpliced(i, 0, ' ') }
    for (const edited of edits(child)) yield { ...model, children: children.with(i, edited) }
  }
}
