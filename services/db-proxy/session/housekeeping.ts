import { type Node, parseSync, type VariableSetStmt } from 'libpg-query'
import { sqlError } from '../../../packages/database/postgres/errors.js'
import type { Statement } from '../../../packages/rehearsal/dialect.js'
import { type Analysis, classify } from '../../../packages/rehearsal/postgres/classify.js'
import { findAll } from '../../../packages/rehearsal/postgres/tree.js'
import { type Binding, UNBOUND } from '../wire/backend.js'
import { type Result, tagged } from '../wire/results.js'
import type { Session } from './session.js'
import { READ_ONLY, switchValue } from './settings.js'

/** What may be housekeeping, apart from the statements that a rehearsal refuses. */
const LIKELY = /deallocate|authorization|read_only/i
const MAX_LENGTH = 1000
/** The settings that `RESET ALL` leaves alone. */
const IDENTITY = ['role', 'session_authorization']

export interface Client {
  session: Session
  /** Its prepared statements by name. */
  prepared: Map<string, unknown>
}

/**
 * Answers what pools and drivers send to set up or clean a connection. It concerns what the proxy keeps for the client,
 * and must not reach a connection that is shared or has to stay read-only. Gives undefined for any other statement.
 */
export function answerHousekeeping(
  { kind, text }: Statement<Analysis>,
  binding: Binding,
  { session, prepared }: Client,
): Result | Promise<Result> | undefined {
  if (kind !== 'refused' && (text.length > MAX_LENGTH || !LIKELY.test(text))) return undefined
  if (session.status() === 'failed') return undefined
  const node = parseSync(text).stmts?.[0]?.stmt as Node
  if ('VariableSetStmt' in node) return set(node.VariableSetStmt, session)
  if ('VariableShowStmt' in node) return show(node.VariableShowStmt.name ?? '', binding, session)
  if ('UnlistenStmt' in node) return tagged('UNLISTEN')
  if ('ClosePortalStmt' in node && !node.ClosePortalStmt.portalname) return tagged('CLOSE CURSOR ALL')
  if ('DeallocateStmt' in node) {
    const { name } = node.DeallocateStmt
    if (name) return prepared.delete(name) ? tagged('DEALLOCATE') : undefined
    prepared.clear()
    return tagged('DEALLOCATE ALL')
  }
  if (!('DiscardStmt' in node)) return undefined
  // Plans, sequence values and temporary tables end with the rehearsal, or with the statement.
  const target = String(node.DiscardStmt.target).replace('DISCARD_', '')
  if (target === 'ALL') {
    session.resetSettings(() => true)
    prepared.clear()
  }
  return tagged(`DISCARD ${target}`)
}

function set(node: VariableSetStmt, session: Session): Result | Promise<Result> | undefined {
  const { kind, args, is_local: isLocal } = node
  const name = node.name?.toLowerCase()
  const done = tagged(kind?.startsWith('VAR_RESET') ? 'RESET' : 'SET')
  const isReset = kind === 'VAR_RESET' || kind === 'VAR_SET_DEFAULT'
  if (kind === 'VAR_RESET_ALL') session.resetSettings((each) => !IDENTITY.includes(each))
  else if (name === 'session_authorization' && isReset && !isLocal)
    session.resetSettings((each) => IDENTITY.includes(each))
  else if (name === 'session characteristics') {
    for (const { defname, arg } of findAll(args, 'DefElem')) {
      const setting = `default_${defname}`
      session.set(setting, defname === 'transaction_isolation' ? constantIn(arg) : switchIn(arg, setting))
    }
  } else if (name === 'transaction_read_only' && !isReset) {
    const mode = switchIn(args, name) === 'on' ? 'ONLY' : 'WRITE'
    return session.execute(statementOf(`SET TRANSACTION READ ${mode}`), UNBOUND, false)
  } else if (name !== READ_ONLY) return undefined
  // A local default ends before any transaction could start with it.
  else if (isLocal) return done
  else if (isReset) session.resetSettings((each) => each === READ_ONLY)
  else session.set(name, switchIn(args, name))
  return done
}

/** A driver that looks for a primary would pass over a server that calls itself read-only. */
function show(name: string, binding: Binding, session: Session): Promise<Result> | undefined {
  if (name !== READ_ONLY && (name !== 'transaction_read_only' || session.status() !== 'idle')) return undefined
  const value = session.settings().get(READ_ONLY) ?? 'off'
  const shown = session.execute(statementOf(`SELECT '${value}'::pg_catalog.text AS ${name}`), binding, false)
  return shown.then((result) => ({ ...result, tag: 'SHOW' }))
}

function statementOf(sql: string): Statement<Analysis> {
  return classify(sql)[0] as Statement<Analysis>
}

function constantIn(tree: unknown): string {
  const [constant] = findAll(tree, 'A_Const')
  return constant?.sval?.sval ?? String(constant?.ival?.ival ?? 0)
}

function switchIn(tree: unknown, setting: string): string {
  const value = switchValue(constantIn(tree))
  if (!value) throw sqlError('22023', `parameter "${setting}" requires a Boolean value`)
  return value
}
