import type { Call, Statement } from '../../../packages/rehearsal/dialect.js'
import { isGuarded, type Work } from '../../../packages/rehearsal/postgres/classify.js'
import { faultError, sqlError } from '../../../packages/rehearsal/postgres/errors.js'
import type { Status } from '../../../packages/rehearsal/transactions.js'
import { type Binding, UNBOUND } from '../wire/backend.js'
import { errorFrame, ServerError } from '../wire/errors.js'
import { type Result, tagged } from '../wire/results.js'
import { describing, describingCursor, executing, instead } from './call.js'
import type { Link, Venue } from './route.js'
import { readSettings, type Settings } from './settings.js'

/** Stands in for work that needs a statement's turn and savepoint, but is none. */
const ANY_READ: Statement<Work> = {
  kind: 'read',
  text: 'SELECT',
  work: { targets: [], routines: [], localSettings: [], sessionSettings: [] },
}
const BEGIN: Statement<Work> = { kind: 'begin', text: 'BEGIN', tag: 'BEGIN' }

/** Where a session learns what the gateway wants of it. */
export interface Usher {
  /** Pending while statements are held back for a proof. */
  admit(): Promise<void> | undefined
  /** The session's place in the open rehearsal, if there is one. */
  seat(session: object): Venue | undefined
}

/** One client's transaction and settings, wherever its statements run. Calls must not overlap. */
export interface Session {
  /** With `more`, further statements may follow that belong to the same implicit transaction. */
  execute(statement: Statement<Work>, binding: Binding, more: boolean): Promise<Result>
  describe(text: string, types: number[]): Promise<Result>
  /** For a portal that the server holds, since DECLARE or a function opened it. */
  describeCursor(name: string): Promise<Result>
  /** Ends an implicit transaction. With `failed`, an explicit one is marked as aborted. */
  settle(failed: boolean): Promise<void>
  status(): Status
  settings(): Settings
  resetSettings(): void
  cancel(): void
  close(): void
}

export function openSession(reading: Venue, usher: Usher | undefined, startup: Settings): Session {
  let venue = reading
  let status: Status = 'idle'
  let implicit = false
  let settings = startup
  let settingsAtBegin = startup
  let cancelled = false
  let running: Link | undefined

  /** A rehearsal's connection is shared, so a cancel is passed on only while this client's statement is on it. */
  function cancellable(link: Link): Link {
    return {
      ...link,
      async ask(...frames) {
        if (cancelled) throw cancellation()
        running = link
        try {
          return await link.ask(...frames)
        } catch (cause) {
          throw cancelled && (cause as ServerError).code === '57014' ? cancellation() : cause
        } finally {
          running = undefined
        }
      },
    }
  }

  async function play(statement: Statement<Work>, call: (link: Link) => Call<Result>): Promise<Result> {
    const { kind } = statement
    cancelled = false
    await usher?.admit()
    if (status === 'idle') {
      venue = usher?.seat(session) ?? reading
      settingsAtBegin = settings
    }
    const ends = kind === 'commit' || kind === 'rollback'
    let result: Result | undefined
    try {
      if (!venue.isOver()) result = await venue.execute(statement, settings, (link) => call(cancellable(link)))
      else if (kind === 'rollback') result = tagged('ROLLBACK')
      else throw sqlError('40000', 'the rehearsal is over, and this transaction was rolled back with it')
      return result
    } finally {
      if (!venue.isOver()) status = venue.status()
      else if (status !== 'idle') status = ends ? 'idle' : 'failed'
      if (ends && result?.tag !== 'COMMIT') settings = settingsAtBegin
    }
  }

  const control = (statement: Statement<Work>): Promise<Result> => play(statement, (link) => executing(link, UNBOUND))

  /** Reads the settings that a statement changes, before the rollback takes them away. */
  function noting(link: Link, call: Call<Result>, names: string[]): Call<Result> {
    return {
      ...call,
      async send(sql, hidden) {
        const [sent, read] = await Promise.all([call.send(sql, hidden), readSettings(link.run, names)])
        settings = new Map([...settings, ...read])
        return sent
      },
    }
  }

  const session: Session = {
    async execute(statement, binding, more) {
      const { kind } = statement
      if (implicit && /^(savepoint|release|rollback-to)$/.test(kind)) throw faultError('no-transaction')
      if (more && status === 'idle' && ('work' in statement || kind === 'characteristics')) {
        await control(BEGIN)
        implicit = true
      }
      if (kind === 'begin' || kind === 'commit' || kind === 'rollback') implicit = false
      const names = 'work' in statement ? namesSetBy(statement.work, binding) : []
      return play(statement, (link) =>
        names.length > 0 ? noting(link, executing(link, binding), names) : executing(link, binding),
      )
    },
    describe: (text, types) => play(ANY_READ, (link) => describing(link, text, types)),
    describeCursor: (name) => play(ANY_READ, (link) => describingCursor(link, name)),
    async settle(failed) {
      if (implicit) {
        implicit = false
        const kind = failed ? 'rollback' : 'commit'
        await control({ kind, text: kind, chain: false })
      } else if (failed && status === 'open') {
        await play(ANY_READ, () => instead(() => Promise.reject(faultError('in-failed-transaction')))).catch(() => {})
      }
    },
    status: () => status,
    settings: () => settings,
    resetSettings() {
      settings = startup
    },
    cancel() {
      cancelled = true
      running?.cancel()
    },
    close() {
      session.cancel()
      if (venue !== reading) venue.leave()
      reading.leave()
    },
  }
  return session
}

/** It carries no code, or the rehearsal would take it for its own deadline. */
function cancellation(): Error {
  const error = sqlError('57014', 'canceling statement due to user request')
  return new ServerError(errorFrame(error), error.message)
}

function namesSetBy({ sessionSettings }: Work, { values }: Binding): string[] {
  return sessionSettings
    .map((name) => (typeof name === 'number' ? String(values[name] ?? '').toLowerCase() : name))
    .filter((name) => name && !isGuarded(name))
}
