import type { Cell } from './document.js'

const NUMBER = new Intl.NumberFormat('en', { maximumFractionDigits: 2 })

export function numberText(value: number): string {
  return NUMBER.format(value)
}

/** `1 API`, `2,000 APIs`. */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${numberText(count)} ${count === 1 ? one : many}`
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
