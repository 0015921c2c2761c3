import { fieldOf, isFields, jsonOf, type Value } from '../../body/value.js'
import { stepText } from '../../model/paths/path.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Difference } from '../../model/verdicts/difference.js'
import { scalarText } from '../policy.js'
import { isUuid } from '../shape.js'
import { generatedIds } from './pairing.js'
import type { ComparedRow } from './rows.js'
import { shortName } from './values.js'

/** A generated id of a row that both sides inserted. */
interface PairedId {
  at: string
  /** With its table. */
  column: string
  /** The stem of the table's name, with which a field that refers to it starts. */
  noun: string
  ours: string
  theirs: string
}

/** A scalar of legacy's, and what the candidate has at the same position. */
interface Field {
  at: string
  name: string
  ours: Value
  theirs: Value | undefined
  /** The length of the nearest list around it, or 0. */
  listed: number
}

export interface Written {
  request: CapturedRequest
  rows: ComparedRow[]
  separateDatabases: boolean
  /** Each side's response as a tree of `headers.location` and `body`. It is asked for only if an id differs. */
  responses(): [legacy: Value, candidate: Value]
}

/**
 * Finds where legacy gives the id of a row that it inserted, and the candidate does not give the id of its own row,
 * although the two values are equal or fit a rule.
 */
export function wrongIds({ request, rows, separateDatabases, responses }: Written): Difference[] {
  const ids = rows.flatMap(pairedIdsOf)
  const byLegacyId = groupBy(ids, 'ours')
  if (ids.every(({ ours, theirs }) => ours === theirs)) return []

  const [legacy, candidate] = responses()
  const fields = [...fieldsOf(legacy, candidate, '$', '', 0)]
  const given = new Set([...fieldsOf(candidate, undefined, '$', '', 0)].map(({ at, ours }) => `${placeOf(at)} ${ours}`))
  const echoed = new Set(fields.map(({ ours, theirs }) => `${scalarText(ours)} ${scalarText(theirs ?? null)}`))
  const otherIds = separateDatabases ? new Set() : new Set([...request.url.split(/\D+/), ...rows.flatMap(otherIdsOf)])
  const inserted = groupBy(ids, 'column')

  /** A bare `id` may be that of anything, and a number that is new in one table is old in many. */
  function isPlainly({ column, ours, theirs }: PairedId, { listed }: Field): boolean {
    if (byLegacyId.get(ours)?.some((id) => id.theirs === ours)) return false
    if (separateDatabases) return true
    return !otherIds.has(ours) && !echoed.has(`${ours} ${theirs}`) && listed <= (inserted.get(column)?.length ?? 0)
  }

  function isWrong(id: PairedId, field: Field): boolean {
    if (id.ours === id.theirs) return false
    if (isUuid(id.ours)) return !given.has(`${placeOf(field.at)} ${id.theirs}`)
    if (field.ours !== field.theirs) return false
    const name = field.name.toLowerCase().replace(/[_-]/g, '')
    return name === 'id'
      ? isPlainly(id, field)
      : name.startsWith(id.noun) && /^[a-z]{0,3}id$/.test(name.slice(id.noun.length))
  }

  const columns = rows.flatMap(({ at, legacy: ours, candidate: theirs, before }) =>
    ours && theirs
      ? [...fieldsOf(ours, theirs, at, '', 0)].filter(
          (cell) => cell.name !== 'id' && cell.ours === cell.theirs && cell.ours !== before?.[cell.name],
        )
      : [],
  )
  const wrong = [...fields, ...columns].flatMap((field) => {
    const located = field.at === '$.headers.location' && /([^/]+)\/([^/?#]+)\/?(?:[?#]|$)/.exec(String(field.ours))
    const [name, text] = located ? [`${located[1]}id`, located[2]] : [field.name, scalarText(field.ours)]
    const isUuidInUrl = located && isUuid(text ?? '')
    if (
      isUuidInUrl ||
      field.theirs === undefined ||
      !byLegacyId.get(text ?? '')?.some((id) => isWrong(id, { ...field, name }))
    )
      return []
    return difference(
      field.at,
      jsonOf(field.ours),
      JSON.stringify(`${scalarText(field.theirs)}, which does not name the row that the candidate wrote`),
    )
  })
  return separateDatabases ? [...ignoredIds(ids, request), ...wrong] : wrong
}

/** In a database of its own, the number that the candidate draws can lie next to the id that the client chose. */
function ignoredIds(ids: PairedId[], { url, body }: CapturedRequest): Difference[] {
  const given = new Set(`${url} ${body}`.match(/\d+/g))
  const drawn = new Set(ids.map(({ column, theirs }) => `${column} ${theirs}`))
  return ids
    .filter(({ column, ours }) => given.has(ours) && !drawn.has(`${column} ${ours}`))
    .map(({ at, ours, theirs }) => difference(at, ours, theirs))
}

function pairedIdsOf({ at, table, before, legacy, candidate }: ComparedRow): PairedId[] {
  if (before || !legacy || !candidate) return []
  const noun = shortName(table.name)
    .toLowerCase()
    .replace(/^.*\.|[^a-z\d]|(?:ie|e)?s$/g, '')
  return generatedIds(table).map((column) => ({
    at: at + stepText(column),
    column: `${table.name} ${column}`,
    noun,
    ours: legacy[column] ?? '',
    theirs: candidate[column] ?? '',
  }))
}

/** The ids of older rows that a changed row has or refers to. Both sides have the same. */
function otherIdsOf({ legacy, candidate }: ComparedRow): (string | null)[] {
  return Object.entries(legacy ?? {}).flatMap(([name, value]) =>
    /id$/i.test(name) && value === candidate?.[name] ? value : [],
  )
}

function* fieldsOf(ours: Value, theirs: Value | undefined, at: string, name: string, listed: number): Generator<Field> {
  if (Array.isArray(ours)) {
    for (const [i, item] of ours.entries()) {
      yield* fieldsOf(item, Array.isArray(theirs) ? theirs[i] : undefined, at + stepText(i), name, ours.length)
    }
  } else if (isFields(ours)) {
    for (const [key, value] of Object.entries(ours)) {
      yield* fieldsOf(value, fieldOf(theirs, key), at + stepText(key), at === '$' ? 'id' : key, listed)
    }
  } else yield { at, name, ours, theirs, listed }
}

function groupBy(ids: PairedId[], by: 'ours' | 'column'): Map<string, PairedId[]> {
  const groups = new Map<string, PairedId[]>(ids.map((id) => [id[by], []]))
  for (const id of ids) groups.get(id[by])?.push(id)
  return groups
}

function placeOf(at: string): string {
  return at.replace(/\[\d+\]/g, '[*]')
}

function difference(at: string, legacy: string, candidate: string): Difference {
  return { kind: 'value', at, place: placeOf(at), legacy, candidate }
}
