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
  /** The most that can have passed from the rehearsal's end to legacy's answer. All of the window by default. */
  answeredMs?: number
  /** Legacy's database role and `application_name`. With neither, every writer in the window is taken for legacy. */
  role?: string
  application?: string
  /** The roles that wrote in earlier writes that matched. They count only if legacy is not named. */
  usualRoles?: ReadonlySet<string>
}

export interface Attribution {
  legacy: Writer[]
  /** The others that committed between the rehearsal's start and the window's end. */
  rivals: Writer[]
  /** Another writer was at work while legacy had the request, or some of `legacy` may not be legacy's. */
  disturbed: boolean
  /** A connection of the candidate's wrote, during the rehearsal, to a table that the request writes. */
  escaped: boolean
}

/**
 * Says whose each commit is. `logged` are the commits in the journal that the rehearsal did not see. `committed` are
 * those of the transactions that were under way when it began, which the journal may have missed.
 */
export function attribute(
  logged: Writer[],
  committed: string[],
  { strays, position: { run } }: Pick<Prediction, 'strays'> & { position: Pick<DatabasePosition, 'run'> },
  { ms, answeredMs = ms, role, application, usualRoles }: LegacyWindow,
): Attribution {
  const unlogged = committed
    .filter((id) => !logged.some(({ transaction }) => transaction === id))
    .map((transaction) => ({
      transaction,
      role: '',
      application: '',
      connection: 0,
      from: run.from,
      tables: [],
      rows: 0,
      bytes: 0,
    }))
  const inTime: Writer[] = [...logged.filter(({ from }) => from <= run.to + ms), ...unlogged]
  // What was written before legacy had the request cannot be its answer.
  const isLegacy = (writer: Writer): boolean =>
    writer.from > run.to &&
    writer.role === (role ?? writer.role) &&
    writer.application === (application ?? writer.application)
  const legacy = inTime.filter(isLegacy)
  const rivals = inTime.filter((writer) => !isLegacy(writer))

  // A rival that began after legacy's answer and last write changed nothing that legacy did.
  const lastChance = Math.max(run.to + answeredMs, ...legacy.map(({ from }) => from))
  const roles = new Set(legacy.map((writer) => writer.role))
  const isNamed = role !== undefined || application !== undefined
  const isStranger = !isNamed && Boolean(usualRoles?.size) && [...roles].some((each) => !usualRoles?.has(each))
  const disturbed = rivals.some(({ from }) => from <= lastChance) || roles.size > 1 || isStranger

  const written = new Set(legacy.flatMap(({ tables }) => tables))
  const escaped = rivals.some(
    ({ connection, tables }) => strays.connections.includes(connection) && tables.some((table) => written.has(table)),
  )
  return { legacy, rivals, disturbed, escaped }
}
