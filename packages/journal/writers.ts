import type { DatabasePosition, Prediction } from '../model/writes/prediction.js'

/** How long after the window a write of legacy's still casts doubt on the verdict. */
export const LATE_MS = 1000

/** A committed transaction, as the journal saw it. Role and application are empty if it did not. */
export interface Writer {
  transaction: string
  role: string
  application: string
  connection: number
  /** When it first wrote, by the database's clock. */
  from: number
  tables: string[]
  rows: number
  bytes: number
}

/** The time in which what is written counts as legacy's answer to the request. */
export interface LegacyWindow {
  /** From the rehearsal's end to the end of the settle time. A length needs no two clocks to agree. */
  ms: number
  /** Legacy's database role and `application_name`. With neither, every writer in the window is taken for legacy. */
  role?: string
  application?: string
}

export interface Attribution {
  legacy: Writer[]
  rivals: Writer[]
  /** A connection of the candidate's wrote, during the rehearsal, to a table that the request writes. */
  escaped: boolean
}

/** Tells legacy's transactions from the others. One that wrote before legacy had the request cannot be its answer. */
export function attribute(
  writers: Writer[],
  { strays }: Prediction,
  { run }: DatabasePosition,
  { ms, role, application }: LegacyWindow,
): Attribution {
  const inTime = writers.filter(({ from }) => from <= run.to + ms)
  const isLegacy = (writer: Writer): boolean =>
    writer.from > run.to &&
    writer.role === (role ?? writer.role) &&
    writer.application === (application ?? writer.application)
  const legacy = inTime.filter(isLegacy)
  const rivals = inTime.filter((writer) => !isLegacy(writer))
  const written = new Set(legacy.flatMap(({ tables }) => tables))
  const escaped = rivals.some(
    ({ connection, tables }) => strays.connections.includes(connection) && tables.some((table) => written.has(table)),
  )
  return { legacy, rivals, escaped }
}
