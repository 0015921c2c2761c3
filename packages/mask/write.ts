import type { ComparedRow } from '../compare/rows/rows.js'
import { BINARY_TYPES, shortName } from '../compare/rows/values.js'
import { stepText } from '../model/paths/path.js'
import type { KeptWrite } from '../model/verdicts/example.js'
import type { OutboundCall } from '../model/writes/prediction.js'
import type { Row, Unfollowed } from '../model/writes/row-change.js'
import type { Masker } from './masker.js'
import { withoutLiterals } from './sql.js'

const MAX_ROWS = 100
const MAX_STATEMENTS = 100
const MAX_TEXT = 4096

export interface SeenWrite {
  rows: ComparedRow[]
  statements: string[]
  outbound: OutboundCall[]
  unfollowed: Unfollowed[]
  journal: boolean
  inconclusive?: string
}

/** What may be kept of a write. Texts are masked whole and cut afterwards, so that no cut disguises a secret. */
export function maskWrite(masker: Masker, { rows, statements, outbound, ...plain }: SeenWrite): KeptWrite {
  const kept = rows.toSorted((a, b) => Number(b.differs) - Number(a.differs)).slice(0, MAX_ROWS)
  const distinct = new Set(statements.map(withoutLiterals))
  return {
    rows: kept.map((row) => maskRow(masker, row)),
    moreRows: rows.length - kept.length,
    statements: [...distinct].slice(0, MAX_STATEMENTS).map((sql) => cut(masker.text(sql))),
    outbound: outbound.map(({ method, url, outcome, body }) => {
      const request = masker.request({ method, url, headers: headersOf(body ?? ''), body: Buffer.from(body ?? '') })
      return { method, url: cut(request.url), outcome, body: body && cut(request.body) }
    }),
    ...plain,
  }
}

/** An outbound call is seen without its headers. JSON and XML are recognised without them, and forms are here. */
function headersOf(body: string): string[] {
  const boundary = /^--([\w'()+./:=?-]{1,70})\r\n/.exec(body)?.[1]
  if (boundary) return ['content-type', `multipart/form-data; boundary="${boundary}"`]
  return /^[\w.%[\]-]+=\S*$/.test(body) ? ['content-type', 'application/x-www-form-urlencoded'] : []
}

function maskRow(masker: Masker, { at, table, before, legacy, candidate }: ComparedRow): KeptWrite['rows'][number] {
  function mask(row: Row): Row {
    const cells = table.columns.map(({ name, type }) => {
      const text = row[name] ?? null
      if (text === null) return [name, null]
      if (BINARY_TYPES.test(type)) return [name, '[binary]']
      return [name, cut(JSON.parse(masker.value(text, at + stepText(name), { siblings: row })))]
    })
    return Object.fromEntries(cells)
  }
  const sides = {
    before: before && mask(before),
    legacy: legacy && mask(legacy),
    candidate: candidate && mask(candidate),
  }
  const known = sides.before ?? sides.legacy ?? sides.candidate
  const key = Object.fromEntries(table.key.map((name) => [name, known?.[name] ?? null]))
  return { at, table: shortName(table.name), key, ...sides }
}

function cut(text: string): string {
  return text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}…` : text
}
