import { CLOCK } from '../../database/postgres/row-text.js'
import { type Run, runForJson } from '../../database/run.js'
import { CONNECTIONS } from '../../journal/postgres/counter.js'
import { WORKING } from '../../journal/postgres/health.js'
import { SCHEMA } from '../../journal/postgres/schema.js'
import { CODE_VERSION, unsafeFeatureSql } from '../../journal/postgres/unsafe-features.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import type { Limits } from '../dialect.js'
import { RehearsalStopped } from '../stopped.js'
import { OWN_NAME } from './classify.js'
import { POOLED } from './errors.js'

/** A rehearsal's connection must be opened with these options: whatever escapes the transaction cannot write. */
export const STARTUP_OPTIONS = '-c default_transaction_read_only=on -c standard_conforming_strings=on'

/** Shorter than the server's default deadlock check, so that it is the rehearsal that gives way. */
const LOCK_WAIT_MS = 500

// The server runs a WITH HOLD cursor to its end when the transaction commits or is prepared. This one fails.
export const BEGIN_UNCOMMITTABLE = `BEGIN ISOLATION LEVEL REPEATABLE READ READ WRITE;
  DECLARE ${OWN_NAME}no_commit CURSOR WITH HOLD FOR SELECT 1 / (pg_catalog.random() * 0)::int`

const SURVEY = `SELECT json_build_object('database', current_database(), 'snapshot', pg_current_snapshot()::text,
  'transaction', pg_current_xact_id()::text, 'now', ${CLOCK}, 'firstMultixact', mxid_age('1'),
  'working', working, 'connections', CASE WHEN NOT working THEN ${CONNECTIONS} END,
  'unsafeFeature', ${unsafeFeatureSql('code <> $1')}, 'codeVersion', code,
  'watchesClient', CASE WHEN version() ~* 'linux' THEN set_config('client_connection_check_interval', '10', true) END)
  FROM (SELECT ${WORKING} AS working, ${CODE_VERSION} AS code OFFSET 0) facts`

/** The version of the stored code in which the last rehearsal found nothing unsafe. */
let safeCodeVersion = ''

const ARM = `SELECT json_build_object('journalUntil', ${SCHEMA}.arm($1), 'underWay',
  CASE WHEN pg_snapshot_xmin(pg_current_snapshot()) < pg_current_xact_id() THEN ARRAY(
    SELECT (pg_current_xact_id()::text::bigint - age(backend_xid))::text FROM pg_stat_get_activity(NULL)
    WHERE age(backend_xid) > 0 AND backend_xid IS NOT NULL
      AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())) ELSE '{}' END)`

type Armed = Pick<DatabasePosition, 'journalUntil' | 'underWay'>

interface Survey extends Pick<DatabasePosition, 'database' | 'snapshot' | 'transaction'> {
  now: number
  firstMultixact: number
  /** A journal that does not work is left alone, and the rehearsal goes on as if there were none. */
  working: boolean
  connections?: string
  unsafeFeature: string | null
  codeVersion: string
}

export interface Opening {
  position: DatabasePosition
  firstMultixact: number
  connections?: string
  /** Statements that make the server keep the deadline: one for before other work, and one for after it. */
  limitWork(): string
  limitIdling: string
}

/** Begins the transaction that cannot commit, and has the journal log until legacy is done. */
export async function openTransaction(run: Run, { deadline, watchMs }: Limits): Promise<Opening> {
  const left = (): number => Math.max(1, Math.floor(deadline - performance.now()))
  const limitWork = (): string =>
    `SET LOCAL statement_timeout = ${left()}; SET LOCAL idle_in_transaction_session_timeout = ${left()}`
  const [, survey] = await Promise.all([
    run(`${BEGIN_UNCOMMITTABLE}; ${limitWork()}; SET LOCAL lock_timeout = ${LOCK_WAIT_MS};
      SHOW default_transaction_read_only`).then((rows) => {
      if (rows[0]?.[0] !== 'on') throw new RehearsalStopped(POOLED.reason, POOLED.detail)
    }),
    runForJson<Survey>(run, SURVEY, [safeCodeVersion], `${OWN_NAME}survey`) as Promise<Survey>,
  ])
  const { database, snapshot, transaction, now, firstMultixact, working, connections, unsafeFeature } = survey
  if (unsafeFeature)
    throw new RehearsalStopped('unsafe-database', `${unsafeFeature} can write where a rollback does not reach`)
  safeCodeVersion = survey.codeVersion

  const limitIdling = `SELECT pg_catalog.set_config('idle_in_transaction_session_timeout',
    greatest(1, ${now + left()} - ${CLOCK})::int::text, true)`
  const armed = working ? await runForJson<Armed>(run, ARM, [left() + watchMs], `${OWN_NAME}arm`) : undefined
  const position = { database, snapshot, transaction, underWay: [], run: { from: now, to: now }, ...armed }
  return { position, firstMultixact, connections, limitWork, limitIdling }
}
