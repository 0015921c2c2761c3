import {
  hasSqlDetails,
  type Node,
  parseSync,
  type TransactionStmt,
  type VariableSetStmt,
  type ViewStmt,
} from 'libpg-query'
import { LRUCache } from 'lru-cache'
import { sqlError } from '../../database/postgres/errors.js'
import type { StopReason } from '../../model/writes/prediction.js'
import type { Statement } from '../dialect.js'
import { type Reference, referencesIn } from './reads.js'
import { type Target, targetsOf } from './targets.js'
import { findAll, stringsOf } from './tree.js'

export interface Analysis {
  targets: Target[]
  references: Reference[]
  /** The functions and procedures that it names. */
  routines: string[]
  /** Settings that it changes until the end of the transaction. */
  localSettings: string[]
  /** Settings that it changes for the session. A number is the position of the parameter that names one. */
  sessionSettings: (string | number)[]
}

/** The names of the cursors and prepared statements that the rehearsal itself makes start with this. */
export const OWN_NAME = 'understudy_'

const MAX_CACHED_LENGTH = 10_000
const cache = new LRUCache<string, Statement<Analysis>[]>({ max: 1000 })

const READS = new Set(['SelectStmt', 'VariableShowStmt'])
const WRITES = new Set(
  'Insert Update Delete Merge Truncate Call Do Explain Lock Notify Prepare Execute DeclareCursor Fetch ConstraintsSet'
    .split(' ')
    .map((name) => `${name}Stmt`),
)
/** Built-in functions that are common in queries and known to write nothing. */
const PURE =
  /^(count|sum|min|max|avg|lower|upper|now|version|current_(schema|database|setting)|set_config|jsonb?_\w+|array_agg|unnest)$/
/** Functions whose effect no rollback undoes. */
const IRREVERSIBLE =
  /^(setval|lo_export|dblink\w*|pg_(terminate_backend|cancel_backend|reload_conf|promote|logical_\w+|\w+_replication_slot|replication_\w+|stat_reset\w*|file_\w+))$/
/** Settings that change how the server reads text, or whether it may write outside the rehearsal. */
const GUARDED = /^(default_transaction_read_only|transaction_read_only|standard_conforming_strings|client_encoding)$/

/** The values that guarded settings have anyway. An empty one stands for the default. */
const UNCHANGED = /^(standard_conforming_strings (on|true|yes|)|client_encoding (utf[-_]?8|unicode|))$/i

/** Whether a client is forbidden to change this setting. */
export function isGuarded(setting: string): boolean {
  return GUARDED.test(setting)
}

/** Splits `text` with PostgreSQL's own parser. What is not known to stay inside a transaction is refused. */
export function classify(text: string): Statement<Analysis>[] {
  const cached = cache.get(text)
  if (cached) return cached
  const bytes = Buffer.from(text)
  const statements = parse(text).map(({ stmt, stmt_location: from = 0, stmt_len: length }) =>
    classifyOne(stmt as Node, bytes.toString('utf8', from, length ? from + length : undefined)),
  )
  if (text.length <= MAX_CACHED_LENGTH) cache.set(text, statements)
  return statements
}

function parse(text: string): NonNullable<ReturnType<typeof parseSync>['stmts']> {
  if (text.includes('\0')) throw sqlError('08P01', 'invalid message format')
  try {
    return text.trim() ? (parseSync(text).stmts ?? []) : []
  } catch (error) {
    throw hasSqlDetails(error) ? sqlError('42601', error.message) : error
  }
}

function classifyOne(node: Node, text: string): Statement<Analysis> {
  if ('TransactionStmt' in node) return transactionControl(node.TransactionStmt, text)
  if ('VariableSetStmt' in node) return setting(node.VariableSetStmt, text)
  const type = Object.keys(node)[0] as string
  if (type === 'CopyStmt') return refuse(text, 'COPY', 'unsupported')
  if (!READS.has(type) && !WRITES.has(type) && !staysInSession(node)) {
    const words = type.replace(/Stmt$/, '').replace(/\B[A-Z]/g, ' $&')
    return refuse(text, words.toUpperCase())
  }
  if ('SelectStmt' in node && node.SelectStmt.intoClause && !isTemporary(node.SelectStmt.intoClause.rel)) {
    return refuse(text, 'SELECT INTO')
  }

  const calls = findAll(node, 'FuncCall')
  if ('CallStmt' in node && node.CallStmt.funccall) calls.push(node.CallStmt.funccall)
  const names = calls.map(({ funcname }) => stringsOf(funcname).at(-1) as string)
  const irreversible = names.find((name) => IRREVERSIBLE.test(name))
  if (irreversible) return refuse(text, `${irreversible}()`)
  const configured = calls
    .filter((_, i) => names[i] === 'set_config')
    .map(({ args = [] }) => ({
      name: findAll(args[0], 'A_Const')[0]?.sval?.sval?.toLowerCase() ?? '',
      value: args[1] && 'A_Const' in args[1] ? args[1].A_Const.sval?.sval : undefined,
      parameter: findAll(args[0], 'ParamRef')[0]?.number ?? 0,
      local: findAll(args[2], 'A_Const')[0]?.boolval?.boolval === true,
    }))
  const guarded = configured.find(({ name, value }) => GUARDED.test(name) && !UNCHANGED.test(`${name} ${value}`))
  if (guarded) return refuse(text, `SET ${guarded.name}`)

  const analysis = {
    targets: targetsOf(node),
    references: referencesIn(node),
    routines: [...new Set(names.filter((name) => !PURE.test(name)))],
    localSettings: configured.filter(({ name, local }) => name && local).map(({ name }) => name),
    sessionSettings: configured.filter(({ local }) => !local).map(({ name, parameter }) => name || parameter - 1),
  }
  if (!READS.has(type) || analysis.targets.length > 0 || analysis.routines.length > 0)
    return { kind: 'write', text, analysis }
  return { kind: configured.length > 0 ? 'setting' : 'read', text, analysis }
}

function staysInSession(node: Node): boolean {
  if ('CreateStmt' in node) return isTemporary(node.CreateStmt.relation)
  if ('CreateTableAsStmt' in node) return isTemporary(node.CreateTableAsStmt.into?.rel)
  const isTheirs = (name: string | undefined): boolean => name !== undefined && !name.startsWith(OWN_NAME)
  if ('ClosePortalStmt' in node) return isTheirs(node.ClosePortalStmt.portalname)
  return 'DeallocateStmt' in node && isTheirs(node.DeallocateStmt.name)
}

function isTemporary(relation: ViewStmt['view']): boolean {
  return relation?.relpersistence === 't'
}

function transactionControl(node: TransactionStmt, text: string): Statement<Analysis> {
  const { kind = '', options, savepoint_name: name = '', chain = false } = node
  const readOnly = readOnlyIn(options)
  const statements: Record<string, Statement<Analysis>> = {
    TRANS_STMT_BEGIN: { kind: 'begin', text, tag: 'BEGIN', readOnly },
    TRANS_STMT_START: { kind: 'begin', text, tag: 'START TRANSACTION', readOnly },
    TRANS_STMT_COMMIT: { kind: 'commit', text, chain },
    TRANS_STMT_ROLLBACK: { kind: 'rollback', text, chain },
    TRANS_STMT_SAVEPOINT: { kind: 'savepoint', text, name },
    TRANS_STMT_RELEASE: { kind: 'release', text, name },
    TRANS_STMT_ROLLBACK_TO: { kind: 'rollback-to', text, name },
  }
  return statements[kind] ?? refuse(text, 'two-phase commit')
}

function setting(node: VariableSetStmt, text: string): Statement<Analysis> {
  const name = node.name?.toLowerCase() ?? 'ALL'
  if (name === 'transaction' || name === 'transaction_isolation') {
    return { kind: 'characteristics', text, tag: 'SET', readOnly: readOnlyIn(node.args) }
  }
  const harmless = UNCHANGED.test(`${name} ${node.args ? findAll(node.args, 'A_Const')[0]?.sval?.sval : ''}`)
  const changesMode =
    node.kind === 'VAR_SET_MULTI' && (name === 'transaction snapshot' || readOnlyIn(node.args) !== undefined)
  if (name === 'ALL' || changesMode || (GUARDED.test(name) && !harmless)) return refuse(text, `SET or RESET ${name}`)
  const names = [name === 'session characteristics' ? 'default_transaction_isolation' : name]
  const [localSettings, sessionSettings] = node.is_local ? [names, []] : [[], names]
  return {
    kind: 'setting',
    text,
    analysis: { targets: [], references: [], routines: [], localSettings, sessionSettings },
  }
}

function readOnlyIn(options: Node[] | undefined): boolean | undefined {
  const option = findAll(options, 'DefElem').findLast(({ defname }) => defname === 'transaction_read_only')
  return option && findAll(option.arg, 'A_Const')[0]?.ival?.ival === 1
}

function refuse(text: string, what: string, reason: StopReason = 'unsafe-statement'): Statement<Analysis> {
  return { kind: 'refused', text, stop: { reason, detail: `${what} cannot be rehearsed` } }
}
