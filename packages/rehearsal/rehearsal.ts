import pLimit from 'p-limit'
import type { Run } from '../database/run.js'
import type { Stop } from '../model/writes/prediction.js'
import type { Dialect, Finished, Limits, RehearsalTransaction, Statement, StatementRunner } from './dialect.js'
import { RehearsalStopped } from './stopped.js'
import { emulateTransactions, type Session, type Status, type Transactions } from './transactions.js'

/** How long a transaction that is still open at the response may take to end, before it counts as abandoned. */
const OPEN_TRANSACTION_GRACE_MS = 100

/** The one connection of a rehearsal, which a driver adapter or the proxy provides. */
export interface Backend {
  run: Run
  /** Hands the connection back, or closes it. Resolves when the server holds nothing of the rehearsal any more. */
  release(reusable: boolean): Promise<void>
}

export interface Rehearsal<B extends Backend> {
  /** Runs the statements in `text` for `session`, one result each. The calls of all sessions share one queue. */
  execute<R>(
    session: Session,
    text: string,
    connect: () => Promise<B>,
    runner: (backend: B) => StatementRunner<R>,
  ): Promise<R[]>
  /** Begins the transaction now, instead of at the first statement. */
  begin(connect: () => Promise<B>): Promise<void>
  status(session: Session): Status
  /** Rolls back what `session` left open, as the end of its connection would. */
  disconnect(session: Session): void
  /** Ends the rehearsal at once. The first stop is the one that is reported. Gives the error for the application. */
  stop(stop: Stop): Error
  /** Resolves after a stop, when the locks are gone. */
  stopped: Promise<Stop>
  /** Takes no more statements, and predicts. `connect` serves a rehearsal that ran none. Rejects after a stop. */
  finish(connect?: () => Promise<B>): Promise<Finished | undefined>
  isOver(): boolean
}

/** Starts a rehearsal, for the library or the proxy. It connects when first used, and rolls back by the deadline. */
export function startRehearsal<W, B extends Backend>(dialect: Dialect<W>, limits: Limits): Rehearsal<B> {
  let connecting: Promise<B> | undefined
  let live: { backend: B; outer: RehearsalTransaction<W>; transactions: Transactions<W> } | undefined
  const queue = pLimit(1)
  let onIdle: (() => void) | undefined
  let accepting = true
  let released: Promise<void> | undefined
  let failure: RehearsalStopped | undefined
  let announce: (stop: Stop) => void
  const stopped = new Promise<Stop>((resolve) => {
    announce = resolve
  })
  const timer = setTimeout(
    () => stop({ reason: 'deadline', detail: 'the candidate did not finish in time' }),
    limits.deadline - performance.now(),
  )

  function release(reusable: boolean): Promise<void> {
    clearTimeout(timer)
    released ??= Promise.resolve(connecting).then(
      (backend) => backend?.release(reusable),
      () => {},
    )
    return released
  }

  function stop(cause: Stop): Error {
    accepting = false
    failure ??= new RehearsalStopped(cause.reason, cause.detail)
    const first = failure.stop
    void release(false).then(() => announce(first))
    return failure
  }

  function enqueue<T>(work: () => Promise<T>): Promise<T> {
    return queue(async () => {
      try {
        if (failure) throw failure
        return await work()
      } catch (error) {
        const cause = error instanceof RehearsalStopped ? error.stop : dialect.stopFor(error)
        throw failure ?? (cause ? stop(cause) : error)
      } finally {
        if (queue.pendingCount === 0) onIdle?.()
      }
    })
  }

  /** A failure of the rehearsal's own work is never the application's to handle. */
  function asStop(error: unknown): never {
    if (error instanceof RehearsalStopped) throw error
    const { code = 'no code' } = error as { code?: string }
    const { reason, detail } = dialect.stopFor(error) ?? { reason: 'database-failed', detail: `error ${code}` }
    throw new RehearsalStopped(reason, detail)
  }

  async function open(connect: () => Promise<B>): Promise<NonNullable<typeof live>> {
    connecting = connect()
    const backend = await connecting
    if (failure) throw failure
    const outer = await dialect.open(backend.run, limits)
    return { backend, outer, transactions: emulateTransactions(dialect, outer) }
  }

  /** Several statements in one text are one transaction, unless they say otherwise. */
  async function executeAll<R>(
    transactions: Transactions<W>,
    session: Session,
    statements: Statement<W>[],
    runner: StatementRunner<R>,
  ): Promise<R[]> {
    const results: R[] = []
    let implicit = false
    try {
      for (const statement of statements) {
        if (statements.length > 1 && transactions.status(session) === 'idle') {
          implicit = true
          await transactions.begin(session)
        }
        results.push(await transactions.execute(session, statement, runner))
        if (statement.kind === 'begin') implicit = false
      }
    } finally {
      if (implicit && transactions.status(session) !== 'idle') await transactions.end(session, true)
    }
    return results
  }

  /** Waits for the statements under way, and briefly for a handler that answers first and commits afterwards. */
  async function waitUntilIdle(): Promise<void> {
    do {
      await queue(() => {})
      await new Promise(setImmediate)
      if (queue.activeCount > 0 || failure || !live?.transactions.open().length) continue
      const moved = await new Promise<boolean>((resolve) => {
        const grace = setTimeout(resolve, OPEN_TRANSACTION_GRACE_MS, false)
        onIdle = () => {
          clearTimeout(grace)
          resolve(true)
        }
      })
      if (!moved) return
    } while (!failure && (queue.activeCount > 0 || live?.transactions.open().length))
  }

  return {
    stop,
    stopped,
    isOver: () => !accepting,
    status: (session) => live?.transactions.status(session) ?? 'idle',
    begin: (connect) =>
      enqueue(async () => {
        live ??= await open(connect).catch(asStop)
      }),
    execute(session, text, connect, runner) {
      if (!accepting) return Promise.reject(failure ?? new Error('This rehearsal is over, so its query was not run'))
      return enqueue(async () => {
        live ??= await open(connect).catch(asStop)
        return executeAll(live.transactions, session, dialect.parse(text), runner(live.backend))
      })
    },
    disconnect(session) {
      if (!accepting) return
      enqueue(async () => {
        if (live && live.transactions.status(session) !== 'idle') await live.transactions.end(session, false)
      }).catch(() => {})
    },
    async finish(connect) {
      await waitUntilIdle()
      accepting = false
      return enqueue(async () => {
        try {
          if (connect) live ??= await open(connect)
          for (const session of live?.transactions.open() ?? []) await live?.transactions.end(session, false)
          const finished = await live?.outer.finish()
          if (failure) throw failure
          await release(finished?.reusable ?? false)
          return finished
        } catch (error) {
          return asStop(error)
        }
      })
    },
  }
}
