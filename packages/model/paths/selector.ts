import { parse, type Selector } from 'css-what'
import nthCheck from 'nth-check'
import { parsePath } from './path.js'

// A place in a page is a CSS selector. An attribute and a path into JSON may follow it: `div#app @data-page $.user.id`.

export interface PagePath {
  css: string
  attribute?: string
  /** `$` if the place is not inside JSON. */
  inner: string
}

const QUOTED_OR_END = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.|(\s?@|\s\$(?=[.[]|$))/g
/** Each takes time in step with the page, which `:has()` and `~` do not. */
const PSEUDO_CLASSES = 'not is contains first-child last-child first-of-type nth-child nth-last-child nth-of-type'
/** `body.total` and `orders[*].fee` are valid CSS, but were surely meant as paths. */
const LIKE_A_PATH = /^[\w-]+(?:\.[\w-]+|\[(?:\*|\d+)\])*$/
const COMMON_TAG =
  /^(?:(?:a|abbr|article|aside|b|button|code|dd|div|dl|dt|em|footer|form|h[1-6]|i|iframe|img|input|label|li|link|main|nav|ol|option|p|pre|script|section|select|small|span|strong|style|svg|table|tbody|td|textarea|tfoot|th|thead|time|tr|ul)(?:$|[.[])|(?:html|head|body|title|header)$)/i

export function isSelector(at: string): boolean {
  return !at.startsWith('$')
}

export function splitSelector(at: string): PagePath {
  const end = [...at.matchAll(QUOTED_OR_END)].find(([, mark]) => mark)?.index ?? at.length
  const [, attribute, inner] = /^\s?(?:@(\S+))?\s*(.*)$/s.exec(at.slice(end)) ?? []
  return { css: at.slice(0, end).trim(), attribute, inner: inner || '$' }
}

/** `[*]`, with which a place marks the rows of a list, selects nothing in particular. */
export function parseCss(css: string): Selector[][] {
  return parse(css.replace(/(?<=[\w*])\[\*\]/g, ''))
}

/** Why a text is no place in a page, if it is none. `hint` is the answer for a text that was meant as a path. */
export function faultOfSelector(at: string, hint: string): string | undefined {
  const { css, inner } = splitSelector(at)
  if (!css || (LIKE_A_PATH.test(css) && !COMMON_TAG.test(css))) return hint
  if (parsePath(inner).rest) return `cannot be read from "${parsePath(inner).rest}" on`
  try {
    check(parseCss(css))
    return undefined
  } catch (error) {
    return `${hint} (${(error as Error).message})`
  }
}

function check(selectors: Selector[][]): void {
  for (const steps of selectors) {
    if ([steps[0], steps.at(-1)].some((step) => step?.type === 'child' || step?.type === 'adjacent'))
      throw new Error('a combinator needs an element on each side')
    for (const step of steps) {
      if (step.type === 'pseudo') checkPseudoClass(step.name, step.data)
      else if (!/^(?:tag|universal|attribute|child|descendant|adjacent)$/.test(step.type))
        throw new Error('it may join elements only by a space, > and +, and may have no pseudo-element')
      else if ('namespace' in step && step.namespace !== null) throw new Error('it may have no namespace')
    }
  }
}

function checkPseudoClass(name: string, data: Selector[][] | string | null): void {
  const known = PSEUDO_CLASSES.split(' ')
  if (!known.includes(name)) throw new Error(`:${name} is not one of :${known.join(', :')}`)
  const isBare = /^(?:first|last)-/.test(name)
  if (isBare !== (data === null)) throw new Error(`:${name} takes ${isBare ? 'no' : 'an'} argument`)
  if (Array.isArray(data)) check(data)
  else if (name.startsWith('nth-')) nthCheck(data as string)
}
