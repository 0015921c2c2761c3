import type { DatabasePosition } from '../model/writes/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS } from '../model/writes/row-change.js'

/** How long after the window a write of legacy's still casts doubt on the verdict. */
export const LATE_MS = 1000

/** A committed transaction, as the journal saw it. Role, application and tables are empty if it did not. */
export interface Writer {
  transaction: string
  role: string
  application: string
  connection: number
  /** When it first and last wrote, by the database's clock. */
  from: number
  to: number
  /** As `RowChange` names them. */
  tables: string[]
  rows: number
  bytes: number
  /** It may be several transactions of one connection. */
  merged?: boolean
}

/** The time in which what is written counts as legacy's answer to the request. */
export interface LegacyWindow {
  /** From the rehearsal's end to the end of the settle time. A length needs no two clocks to agree. */
  ms: number
  /** The most that can have passed from the rehearsal's end to legacy's answer. All of the window by default. */
  answeredMs?: number
  /** Legacy's database role and `application_name`. With neither, any writer in the window may be legacy. */
  role?: string
  application?: string
  /** Tells a background job from legacy where those names do not. */
  isJob?(writer: Writer): boolean
}

export interface Attribution {
  legacy: Writer[]
  /** The others that committed between the rehearsal's start and the window's end. */
  others: Writer[]
  /** Those of the others that wrote early enough to change what either side did. */
  concurrent: Writer[]
}

/**
 * Says whose each commit is. `logged` are the commits in the journal that the rehearsal did not see. `committed` are
 * those of the transactions that were under way when it began, which the journal may have missed.
 */
export function attribute(
  logged: Writer[],
  committed: string[],
  { position: { run } }: { position: Pick<DatabasePosition, 'run'> },
  { ms, answeredMs = ms, role, application, isJob }: LegacyWindow,
): Attribution {
  const unlogged = committed
    .filter((id) => !logged.some(({ transaction }) => transaction === id))
    .map((transaction) => ({
      transaction,
      role: '',
      application: '',
      connection: 0,
      from: run.from,
      to: run.from,
      tables: [],
      rows: 0,
      bytes: 0,
    }))
  const inTime: Writer[] = [...logged.filter(({ from }) => from <= run.to + ms), ...unlogged]
  // What was written before legacy had the request cannot be its answer.
  const isLegacy = (writer: Writer): boolean =>
    writer.from > run.to &&
    writer.role === (role ?? writer.role) &&
    writer.application === (application ?? writer.application) &&
    !isJob?.(writer)
  const legacy = inTime.filter(isLegacy)
  const others = inTime.filter((writer) => !legacy.includes(writer))

  // A writer that began after legacy's answer and last write changed nothing that legacy did.
  const lastChance = Math.max(run.to + answeredMs, ...legacy.map(({ to }) => to))
  const concurrent = others.filter(({ from }) => from <= lastChance)

  return { legacy, others, concurrent }
}

/** Whether they wrote more than can be compared. */
export function areTooLarge(writers: Writer[]): boolean {
  const total = (size: 'rows' | 'bytes'): number => writers.reduce((sum, writer) => sum + writer[size], 0)
  return total('rows') > MAX_CHANGED_ROWS || total('bytes') > MAX_CHANGED_BYTES
}
