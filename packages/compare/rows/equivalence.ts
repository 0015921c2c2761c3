import { isFields, newFields, typeOf, type Value } from '../../body/value.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { TableFacts } from '../../model/writes/row-change.js'
import { scalarText } from '../policy.js'
import { TIME_SOURCE, UUID_SOURCE } from '../shape.js'
import { generatedIds, type RowPair } from './pairing.js'
import type { RunTimeTest } from './times.js'
import { shortName } from './values.js'

/** In a suite, a generated value may be masked. */
const MASKED_SOURCE = String.raw`\[[a-z-]+[:#][a-z]{10}\]`
/** Splits a text around what may have been generated. The odd parts are those. */
export const PIECES = new RegExp(String.raw`(${UUID_SOURCE}|${TIME_SOURCE}|${MASKED_SOURCE}|\d+(?:\.\d+)?)`)
/** A bare number under any other name is taken for an amount, even if it happens to equal an id. */
const ID_NAME =
  /(?:^|[_-]|[a-z](?=[A-Z]))(?:ids?|Ids?|IDs?|[nN]o|NO|[nN]um(?:ber)?|[kK]ey|[rR]ef|[sS]eq|[cC]ode)$|^(?:body|#text|@id)$/
/** How far apart two sequence values can be, beyond the rows inserted, for neither to need a second look. */
const NEARBY = 20n

/** The generated values of the two sides that stand for one another. */
export interface Equivalence {
  /** Legacy's value for the candidate's in a generated column, if their rows are a pair. */
  translate(table: string, column: string, value: string): string | undefined
  /** `candidate`, with legacy's value wherever the two are equivalent. `name` is that of the field or column. */
  reconcile(legacy: Value | undefined, candidate: Value, name: string): Value
}

export function equivalenceOf(
  paired: [TableFacts, RowPair[]][],
  request: CapturedRequest,
  areRunTimes: RunTimeTest,
): Equivalence {
  const byColumn = new Map<string, string>()
  const byValue = new Set<string>()
  const names = new Set<string>()
  let given: Set<string> | undefined

  /** A column with a default may still have been given its value by the client, and then the two must be equal. */
  function areGenerated(legacy: string, candidate: string, rows: number): boolean {
    const gap = /^\d+ \d+$/.test(`${legacy} ${candidate}`) ? BigInt(legacy) - BigInt(candidate) : 0n
    if (gap > 0n && gap <= 2n * BigInt(rows) + NEARBY) return true
    given ??= new Set(`${request.url} ${request.headers} ${request.body}`.split(PIECES).map(bare))
    return !given.has(bare(legacy)) && !given.has(bare(candidate))
  }

  for (const [table, pairs] of paired) {
    for (const column of generatedIds(table)) {
      names.add(plain(column)).add(plain(shortName(table.name)).replace(/s$/, ''))
      for (const [ours, theirs] of pairs) {
        const [legacy, candidate] = [ours?.[column], theirs?.[column]]
        if (!legacy || !candidate || !areGenerated(legacy, candidate, pairs.length)) continue
        byColumn.set(`${table.name} ${column} ${candidate}`, legacy)
        byValue.add(`${bare(legacy)} ${bare(candidate)}`)
      }
    }
  }

  function areEquivalent(legacy: string, candidate: string, name: string): boolean {
    if (areRunTimes(legacy, candidate)) return true
    const [ours, theirs] = [legacy.split(PIECES), candidate.split(PIECES)]
    if (ours.length !== theirs.length) return false
    const isAmount = /^\W*[\d.,]+\W*$/.test(legacy) && !ID_NAME.test(name) && !names.has(plain(name).replace(/s$/, ''))
    return ours.every((piece, i) => {
      const other = theirs[i] as string
      if (piece === other) return true
      if (i % 2 === 0 || isAmount) return false
      return byValue.has(`${bare(piece)} ${bare(other)}`) ? isSpelledAlike(piece, other) : areRunTimes(piece, other)
    })
  }

  function reconcile(legacy: Value | undefined, candidate: Value, name: string): Value {
    if (legacy === undefined || legacy === candidate || typeOf(legacy) !== typeOf(candidate)) return candidate
    if (Array.isArray(legacy)) return (candidate as Value[]).map((item, i) => reconcile(legacy[i], item, name))
    if (isFields(legacy) && isFields(candidate)) {
      const fields = newFields()
      for (const [key, value] of Object.entries(candidate)) {
        fields[key] = reconcile(Object.hasOwn(legacy, key) ? legacy[key] : undefined, value, key)
      }
      return fields
    }
    const [ours, theirs] = [scalarText(legacy), scalarText(candidate)]
    return ours !== undefined && theirs !== undefined && areEquivalent(ours, theirs, name) ? legacy : candidate
  }

  return { translate: (table, column, value) => byColumn.get(`${table} ${column} ${value}`), reconcile }
}

function plain(name: string): string {
  return name.toLowerCase().replace(/[_-]/g, '')
}

/** An id as the database prints it: without padding, in lower case. A masked one is the same whatever its kind. */
export function bare(piece: string): string {
  return /^\d+$/.test(piece) ? piece.replace(/^0+(?=\d)/, '') : piece.toLowerCase().replace(/^\[[a-z-]+[:#]/, '[')
}

function isSpelledAlike(legacy: string, candidate: string): boolean {
  const isPadded = legacy.startsWith('0') || candidate.startsWith('0')
  return (!isPadded || legacy.length === candidate.length) && /[A-F]/.test(legacy) === /[A-F]/.test(candidate)
}
