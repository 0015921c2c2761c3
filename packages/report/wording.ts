import type { Rule, Waiver } from '../model/settings/rule.js'
import type { Counts } from '../model/verdicts/verdict.js'
import type { Cell } from './document.js'

const NUMBER = new Intl.NumberFormat('en', { maximumFractionDigits: 2 })

export function numberText(value: number): string {
  return NUMBER.format(value)
}

/** `1 API`, `2,000 APIs`. */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${numberText(count)} ${count === 1 ? one : many}`
}

/** What a match rate is a share of: every verdict that came of a comparison. */
export function comparedIn({
  match = 0,
  waived = 0,
  partial = 0,
  mismatch = 0,
  inconclusive = 0,
}: Partial<Counts>): number {
  return match + waived + partial + mismatch + inconclusive
}

export function ruleText(rule: Rule): string {
  if (rule.as === 'timestamp') return rule.within ? `times within ${rule.within} of each other` : 'any time'
  if (rule.as === 'unordered') return rule.key ? `any order, paired by ${rule.key}` : 'any order'
  if (rule.as === 'pattern') return `any text like ${rule.pattern}`
  return {
    uuid: 'any UUID',
    json: 'JSON inside a string',
    jwt: 'a JWT with the same claims and lifetime',
    'password-hash': 'a password hash of the same scheme and cost',
  }[rule.as]
}

/** What a waiver of each kind accepts. */
export const KIND_TERMS: Record<NonNullable<Waiver['kind']>, string> = {
  value: 'another value',
  type: 'another type',
  null: 'null on one side',
  missing: 'what only legacy has',
  extra: 'what only the candidate has',
  order: 'another order',
  shape: 'a value that breaks its rule',
  text: 'other text',
  bytes: 'other bytes',
}

/** What a waiver accepts. */
export function waiverTerms({ kind, statuses, tolerance, nullAsAbsent }: Waiver): string {
  if (kind) return KIND_TERMS[kind]
  if (statuses) return `${statuses.candidate} where legacy answers ${statuses.legacy}`
  const terms = [tolerance && `numbers up to ${tolerance} apart`, nullAsAbsent && 'null for nothing']
  return terms.filter(Boolean).join(', and ') || 'any difference'
}

/** A share of matches, rounded down, so that only all of them is 100%. */
export function shareText(part: number, whole: number): string {
  return whole > 0 ? `${Math.floor((part * 10_000) / whole) / 100}%` : '–'
}

/** Spells out what would break a line, steer a terminal or reverse the text around it. */
export function visible(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

export function cellText(cell: Cell): string {
  return typeof cell === 'number' ? numberText(cell) : visible(typeof cell === 'string' ? cell : cell.text)
}

/** Whether a table's column holds figures, which stand to the right. */
export function isNumeric(rows: Cell[][], column: number): boolean {
  return rows.some((row) => typeof row[column] === 'number')
}
