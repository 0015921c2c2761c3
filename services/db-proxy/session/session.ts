import { sqlError } from '../../../packages/database/postgres/errors.js'
import { type Frame, frame } from '../../../packages/database/postgres/frames.js'
import type { Statement, StatementRunner } from '../../../packages/rehearsal/dialect.js'
import { type Analysis, isGuarded } from '../../../packages/rehearsal/postgres/classify.js'
import { faultError } from '../../../packages/rehearsal/postgres/errors.js'
import type { Status } from '../../../packages/rehearsal/transactions.js'
import { type Binding, parseFrame, SYNC, UNBOUND } from '../wire/backend.js'
import { errorFrame, ServerError } from '../wire/errors.js'
import { type Result, resultOf, tagged } from '../wire/results.js'
import type { Channel, Route } from './route.js'
import { customRunner, statementRunner } from './runners.js'
import { READ_ONLY, readSettings, type Settings } from './settings.js'

/** A placeholder for work that is no statement, such as a Describe, but needs the queue and a savepoint. */
const ANY_READ: Statement<Analysis> = {
  kind: 'read',
  text: 'SELECT',
  analysis: { targets: [], references: [], routines: [], localSettings: [], sessionSettings: [] },
}
const BEGIN: Statement<Analysis> = { kind: 'begin', text: 'BEGIN', tag: 'BEGIN' }

/** Routes a session's queries to the open rehearsal. Without one, they go to its read-only connection. */
export interface SessionRouter {
  /** Pending while a gateway has queries held back, to prove that the instance uses the proxy. */
  waitWhileHeld(): Promise<void> | undefined
  /** The session's route into the open rehearsal, if there is one. */
  routeFor(session: object): Route | undefined
}

/** One client's transaction and settings, wherever its statements run. Calls must not overlap. */
export interface Session {
  /** With `more`, further statements may follow that belong to the same implicit transaction. */
  execute(statement: Statement<Analysis>, binding: Binding, more: boolean): Promise<Result>
  describe(text: string, types: number[]): Promise<Result>
  /** For a portal that the server holds, since DECLARE or a function opened it. */
  describeCursor(name: string): Promise<Result>
  /** Ends an implicit transaction. With `failed`, an explicit one is marked as aborted. */
  sync(failed: boolean): Promise<void>
  status(): Status
  settings(): Settings
  /** Changes a setting without asking the server. */
  set(name: string, value: string): void
  /** Gives the chosen settings the values that they had at the start. */
  resetSettings(isChosen: (name: string) => boolean): void
  cancel(): void
  close(): void
}

/** Starts a client's session. Each transaction runs in the open rehearsal, or else on `readOnly`. */
export function openSession(readOnly: Route, router: SessionRouter | undefined, startup: Settings): Session {
  let route = readOnly
  let status: Status = 'idle'
  let implicit = false
  let settings = startup
  let settingsAtBegin = startup
  let cancelled = false
  let running: Channel | undefined

  /** A rehearsal's connection is shared, so a cancel is passed on only while this client's statement is on it. */
  function cancellable(channel: Channel): Channel {
    return {
      ...channel,
      async ask(...frames) {
        if (cancelled) throw cancellation()
        running = channel
        try {
          return await channel.ask(...frames)
        } catch (cause) {
          throw cancelled && (cause as ServerError).code === '57014' ? cancellation() : cause
        } finally {
          running = undefined
        }
      },
    }
  }

  async function dispatch(
    statement: Statement<Analysis>,
    runner: (channel: Channel) => StatementRunner<Result>,
  ): Promise<Result> {
    const { kind } = statement
    cancelled = false
    await router?.waitWhileHeld()
    if (status === 'idle') {
      route = router?.routeFor(session) ?? readOnly
      settingsAtBegin = settings
    }
    const ends = kind === 'commit' || kind === 'rollback'
    let result: Result | undefined
    try {
      if (!route.isOver()) result = await route.execute(statement, settings, (channel) => runner(cancellable(channel)))
      else if (kind === 'rollback') result = tagged('ROLLBACK')
      else throw sqlError('40000', 'the rehearsal is over, and this transaction was rolled back with it')
      return result
    } finally {
      if (!route.isOver()) status = route.status()
      else if (status !== 'idle') status = ends ? 'idle' : 'failed'
      if (ends && result?.tag !== 'COMMIT') settings = settingsAtBegin
    }
  }

  const control = (statement: Statement<Analysis>): Promise<Result> =>
    dispatch(statement, (channel) => statementRunner(channel, UNBOUND))

  const describe = (...frames: Frame[]): Promise<Result> =>
    dispatch(ANY_READ, (channel) => customRunner(async () => resultOf(await channel.ask(...frames, SYNC))))

  /** A runner that also reads the settings that its statement changes, before the rollback takes them away. */
  function trackingRunner(channel: Channel, binding: Binding, names: string[]): StatementRunner<Result> {
    const runner = statementRunner(channel, binding)
    if (names.length === 0) return runner
    return {
      ...runner,
      async send(sql, hidden) {
        const [sent, read] = await Promise.all([runner.send(sql, hidden), readSettings(channel.run, names)])
        settings = new Map([...settings, ...read])
        return sent
      },
    }
  }

  const session: Session = {
    async execute(statement, binding, more) {
      const { kind } = statement
      if (implicit && /^(savepoint|release|rollback-to)$/.test(kind)) throw faultError('no-transaction')
      const isReadOnly = status === 'idle' && settings.get(READ_ONLY) === 'on'
      const needsBlock = more ? 'analysis' in statement || kind === 'characteristics' : isReadOnly && kind === 'write'
      if (needsBlock && status === 'idle') {
        await control(isReadOnly ? asReadOnly(BEGIN) : BEGIN)
        implicit = true
      }
      if (kind === 'begin' || kind === 'commit' || kind === 'rollback') implicit = false
      const names = 'analysis' in statement ? namesSetBy(statement.analysis, binding) : []
      return dispatch(isReadOnly ? asReadOnly(statement) : statement, (channel) =>
        trackingRunner(channel, binding, names),
      )
    },
    describe: (text, types) => describe(parseFrame(text, types), frame('D', 'S')),
    describeCursor: (name) => describe(frame('D', `P${name}`)),
    async sync(failed) {
      if (implicit) {
        implicit = false
        const kind = failed ? 'rollback' : 'commit'
        await control({ kind, text: kind, chain: false })
      } else if (failed && status === 'open') {
        await dispatch(ANY_READ, () => customRunner(() => Promise.reject(faultError('in-failed-transaction')))).catch(
          () => {},
        )
      }
    },
    status: () => status,
    settings: () => settings,
    set(name, value) {
      settings = new Map(settings).set(name, value)
    },
    resetSettings(isChosen) {
      const kept = [...settings].filter(([name]) => !isChosen(name))
      settings = new Map([...startup, ...kept])
    },
    cancel() {
      cancelled = true
      running?.cancel()
    },
    close() {
      session.cancel()
      if (route !== readOnly) route.close()
      readOnly.close()
    },
  }
  return session
}

/** Makes a BEGIN read-only, unless it says otherwise. */
function asReadOnly(statement: Statement<Analysis>): Statement<Analysis> {
  if (statement.kind !== 'begin' || statement.readOnly !== undefined) return statement
  return { ...statement, text: `${statement.tag} READ ONLY`, readOnly: true }
}

/** The error for a cancelled statement. It has no `code`, or the rehearsal would take it for its own deadline. */
function cancellation(): Error {
  const error = sqlError('57014', 'canceling statement due to user request')
  return new ServerError(errorFrame(error), error.message)
}

function namesSetBy({ sessionSettings }: Analysis, { values }: Binding): string[] {
  return sessionSettings
    .map((name) => (typeof name === 'number' ? String(values[name] ?? '').toLowerCase() : name))
    .filter((name) => name && !isGuarded(name))
}
