import { unlessThrown } from '../../runtime/unless-thrown.js'
/** A member name, an array index, or null for any child. A deep step applies at any depth (`..name`). */
export interface Step {
  select: string | number | null
  deep: boolean
  /** Written in brackets, so that `item[*]` can mean each `item` element and `item.*` the children of one. */
  index: boolean
}

const NAME = String.raw`[\p{L}\p{N}_@#$-]+`
const PLAIN_NAME = new RegExp(`^${NAME}$`, 'u')
const QUOTED = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
const STEP = new RegExp(String.raw`(\.\.?)(\*|${NAME})|(\.{0,2})\[ *(\*|\d+|${QUOTED}) *\]`, 'uy')

/**
 * Reads the part of JSONPath that names places without looking at values. `rest` is what could not be read.
 * Header names are put in lower case.
 */
export function parsePath(path: string): { steps: Step[]; rest: string } {
  const steps: Step[] = []
  let read = path.startsWith('$') ? 1 : 0
  while (read > 0) {
    STEP.lastIndex = read
    const [text, dots, name, bracketDots, bracketed = ''] = STEP.exec(path) ?? []
    const select = name === undefined ? selectorOf(bracketed) : name === '*' ? null : name
    if (text === undefined || select === undefined) break
    const isHeader = steps.length === 1 && steps[0]?.select === 'headers' && typeof select === 'string'
    steps.push({
      select: isHeader ? select.toLowerCase() : select,
      deep: (dots ?? bracketDots) === '..',
      index: name === undefined,
    })
    read += text.length
  }
  return { steps, rest: path.slice(read) }
}

function selectorOf(bracketed: string): Step['select'] | undefined {
  if (bracketed === '*') return null
  if (/^\d/.test(bracketed)) return Number(bracketed)
  const json = bracketed.slice(1, -1).replace(/\\.|"/g, (found) => ({ "\\'": "'", '"': '\\"' })[found] ?? found)
  return unlessThrown(() => JSON.parse(`"${json}"`) as string)
}

/** One step as it is written in a path: `.fee`, `['unit price']` or `[3]`. */
export function stepText(select: string | number): string {
  if (typeof select === 'number') return `[${select}]`
  if (PLAIN_NAME.test(select)) return `.${select}`
  return `['${JSON.stringify(select)
    .slice(1, -1)
    .replace(/\\.|'/g, (found) => ({ '\\"': '"', "'": "\\'" })[found] ?? found)}']`
}
