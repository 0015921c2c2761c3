import type { Dialect, RehearsalTransaction, Statement, StatementRunner } from './dialect.js'
import { RehearsalStopped } from './stopped.js'

/** Stands for one connection of the application's. */
export type Session = object

export type Status = 'idle' | 'open' | 'failed'

/** The real transaction, in which the application's transactions are savepoints. */
export type OuterTransaction<W> = Omit<RehearsalTransaction<W>, 'finish'>

interface Transaction {
  failed: boolean
  readOnly: boolean
}

/** A savepoint in the outer transaction. One without a name is where its session's transaction began. */
interface Savepoint {
  session: Session
  id: number
  name?: string
  /** The sessions that wrote between this savepoint and the next. */
  writers: Set<Session>
  /** Its session has released it, but other sessions' savepoints lie above it. */
  released: boolean
}

export interface Transactions<W> {
  execute<R>(session: Session, statement: Statement<W>, runner: StatementRunner<R>): Promise<R>
  begin(session: Session): Promise<void>
  /** Gives whether the transaction took effect. */
  end(session: Session, commit: boolean): Promise<boolean>
  status(session: Session): Status
  /** The sessions that are in a transaction, the latest first. */
  open(): Session[]
}

/** Emulates the transactions of any number of sessions as savepoints of `outer`. Calls must not overlap. */
export function emulateTransactions<W>(dialect: Dialect<W>, outer: OuterTransaction<W>): Transactions<W> {
  const open = new Map<Session, Transaction>()
  const savepoints: Savepoint[] = []
  let lastId = 0

  const find = (session: Session, name?: string): number =>
    savepoints.findLastIndex((each) => each.session === session && each.name === name && !each.released)

  async function addSavepoint(session: Session, name?: string): Promise<void> {
    savepoints.push({ session, name, id: ++lastId, writers: new Set(), released: false })
    await outer.savepoint(lastId)
  }

  async function release(session: Session, from: number): Promise<void> {
    for (const each of savepoints.slice(from)) each.released ||= each.session === session
    const removed = savepoints.splice(savepoints.findLastIndex(({ released }) => !released) + 1)
    for (const { writers } of removed) for (const writer of writers) savepoints.at(-1)?.writers.add(writer)
    if (removed[0]) await outer.release(removed[0].id)
  }

  async function rollBack(session: Session, to: number): Promise<void> {
    const writers = new Set(savepoints.slice(to).flatMap((each) => [...each.writers]))
    if (!writers.delete(session)) return
    if (writers.size > 0) {
      throw new RehearsalStopped('unsupported', "one connection's rollback would undo what another wrote meanwhile")
    }
    const target = savepoints[to] as Savepoint
    const above = savepoints.splice(to + 1)
    target.writers.clear()
    await outer.rollbackTo(target.id)
    for (const other of above)
      if (other.session !== session && !other.released) await addSavepoint(other.session, other.name)
  }

  /** Deferred checks cover the whole outer transaction, so they wait while another session's writes are unfinished. */
  const mayCheck = (session: Session): boolean =>
    !savepoints.some(({ writers }) => [...writers].some((writer) => writer !== session && open.has(writer)))

  async function begin(session: Session, readOnly = false): Promise<void> {
    open.set(session, { failed: false, readOnly })
    await addSavepoint(session)
  }

  async function end(session: Session, commit: boolean): Promise<boolean> {
    const start = find(session)
    let committed = false
    try {
      if (commit && !open.get(session)?.failed) {
        if (mayCheck(session)) await outer.checkCommit()
        committed = true
      }
    } finally {
      open.delete(session)
      if (!committed) await rollBack(session, start)
      await release(session, start)
      if (open.size === 0) await outer.endTransaction()
    }
    return committed
  }

  async function dispatch<R>(session: Session, statement: Statement<W>, runner: StatementRunner<R>): Promise<R> {
    const transaction = open.get(session)
    if (transaction?.failed && !['commit', 'rollback', 'rollback-to'].includes(statement.kind)) {
      throw dialect.error('in-failed-transaction')
    }
    switch (statement.kind) {
      case 'refused':
        throw new RehearsalStopped(statement.stop.reason, statement.stop.detail)
      case 'begin':
      case 'characteristics':
        if (transaction) transaction.readOnly = statement.readOnly ?? transaction.readOnly
        else if (statement.kind === 'begin') await begin(session, statement.readOnly)
        return runner.answer(statement.tag)
      case 'commit':
      case 'rollback': {
        if (!transaction && statement.chain) throw dialect.error('no-transaction')
        const committed = transaction ? await end(session, statement.kind === 'commit') : statement.kind === 'commit'
        if (statement.chain) await begin(session, transaction?.readOnly)
        return runner.answer(committed ? 'COMMIT' : 'ROLLBACK')
      }
      case 'savepoint':
      case 'release':
      case 'rollback-to': {
        if (!transaction) throw dialect.error('no-transaction')
        if (statement.kind === 'savepoint')
          return addSavepoint(session, statement.name).then(() => runner.answer('SAVEPOINT'))
        const at = find(session, statement.name)
        if (at < 0) throw dialect.error('no-savepoint')
        if (statement.kind === 'release') return release(session, at).then(() => runner.answer('RELEASE'))
        await rollBack(session, at)
        await release(session, at + 1)
        transaction.failed = false
        return runner.answer('ROLLBACK')
      }
      default: {
        const commits = !transaction && statement.kind === 'write' && mayCheck(session)
        const readOnly = transaction?.readOnly === true && statement.kind === 'write'
        const result = await outer.runStatement(statement.text, statement.analysis, runner, { commits, readOnly })
        if (statement.kind === 'write') savepoints.at(-1)?.writers.add(session)
        if (open.size === 0) await outer.endTransaction()
        return result
      }
    }
  }

  return {
    begin,
    end,
    async execute(session, statement, runner) {
      try {
        return await dispatch(session, statement, runner)
      } catch (error) {
        const transaction = open.get(session)
        if (transaction && !dialect.survivesErrors) transaction.failed = true
        if (dialect.survivesErrors && statement.kind === 'write') savepoints.at(-1)?.writers.add(session)
        throw error
      }
    },
    status(session) {
      const transaction = open.get(session)
      if (!transaction) return 'idle'
      return transaction.failed ? 'failed' : 'open'
    },
    open: () => [...open.keys()].reverse(),
  }
}
