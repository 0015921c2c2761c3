import { hash } from 'node:crypto'
import type { Kind } from './token.js'

// Says how two masked values differ, in words that hold nothing of either.

const withoutMarks = (text: string): string => text.replace(/[^\p{L}\p{M}\p{N}]+/gu, '')

/** Views of a value. Two values that look the same in a view differ only in what it leaves out. */
const VIEWS: [view: (text: string) => string, contrast: string][] = [
  [(text) => text.toLowerCase(), 'only the letter case differs'],
  [withoutMarks, 'only spacing or punctuation differs'],
  [(text) => withoutMarks(text).toLowerCase(), 'only letter case and spacing or punctuation differ'],
]
const MEASURES: [measure: (text: string) => string, contrast: string][] = [
  [
    (text) => `${/\p{L}/u.test(text)} ${/\d/.test(text)} ${text.replace(/[\p{L}\p{M}\p{N}]+/gu, '')}`,
    'the formats differ',
  ],
  [(text) => String(text.length), 'the lengths differ'],
]
const OTHER_VALUE = 'another value of the same length and format'
/** In base64, so that two unlike views get the same digest once in 262,144 times. */
const DIGEST_LENGTH = 3

export interface Contrast {
  text: string
  /** Either value tells most of the other. */
  isClose?: true
}

export function contrastOf(legacy: string, candidate: string): Contrast {
  if (!legacy || !candidate) return { text: `${legacy ? "the candidate's" : "legacy's"} value is empty` }
  const close = closeContrastOf(legacy, candidate)
  if (close) return { text: close, isClose: true }
  return { text: MEASURES.find(([measure]) => measure(legacy) !== measure(candidate))?.[1] ?? OTHER_VALUE }
}

function closeContrastOf(legacy: string, candidate: string): string | undefined {
  const alike = (view: (text: string) => string): boolean => view(legacy) === view(candidate)
  const byView = VIEWS.find(([view]) => alike(view))?.[1]
  if (byView) return byView
  if (alike((text) => text.normalize('NFKD').replace(/\p{M}/gu, ''))) return 'only accents or their encoding differ'
  if (legacy.startsWith(candidate)) return "the candidate's value lacks the end of legacy's"
  if (legacy.endsWith(candidate)) return "the candidate's value lacks the start of legacy's"
  if (candidate.startsWith(legacy)) return "the candidate's value has more at the end"
  if (candidate.endsWith(legacy)) return "the candidate's value has more at the start"
  if (alike((text) => String(text.split(/[^\p{L}\p{M}\p{N}]+/u).sort()))) return 'the same parts in another order'
  if (legacy.length !== candidate.length || legacy.length < 4) return undefined
  let unequal = 0
  for (let i = 0; i < legacy.length; i++) if (legacy[i] !== candidate[i]) unequal++
  return unequal === 1 ? 'one character differs' : undefined
}

/** Short keyed digests of a value's views, by which it can be contrasted once it is gone. A secret is not measured. */
export function outlineOf(kind: Kind, value: string, key: string): string {
  return (kind === 'secret' ? VIEWS : [...VIEWS, ...MEASURES])
    .map(([view], i) => hash('sha256', `${key} ${i} ${view(value)}`, 'base64url').slice(0, DIGEST_LENGTH))
    .join('')
}

export function contrastOfOutlines(legacy: string, candidate: string): string | undefined {
  const digest = (outline: string, i: number): string => outline.slice(i * DIGEST_LENGTH, (i + 1) * DIGEST_LENGTH)
  const agree = (i: number): boolean => digest(legacy, i) === digest(candidate, i)
  const byView = VIEWS.find((_, i) => agree(i))?.[1]
  if (byView || !digest(legacy, VIEWS.length) || !digest(candidate, VIEWS.length)) return byView
  return MEASURES.find((_, i) => !agree(VIEWS.length + i))?.[1] ?? OTHER_VALUE
}
