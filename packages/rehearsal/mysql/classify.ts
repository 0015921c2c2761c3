import { CALLS_OUT } from '../../database/mysql/catalogue.js'
import type { StopReason } from '../../model/writes/prediction.js'
import type { Statement } from '../dialect.js'
import { type Dml, dmlIn, sidesOf } from './dml.js'
import { callsIn } from './fragment.js'
import { indexOfKeyword, nameIn, splitAt, type Token, tokenize, walk } from './tokens.js'

/** The transaction modes that a session has set. */
export interface TransactionModes {
  autocommit?: boolean
  readOnly?: boolean
  /** For the next transaction only. */
  nextReadOnly?: boolean
}

export interface Analysis {
  /** The whole text that `tokens` point into. */
  sql: string
  tokens: Token[]
  /** The functions that it calls, but for those known to be harmless. */
  calls: string[]
  dml?: Dml
  modes?: TransactionModes
  /** The SQL to run in its place, if it sets a variable that the rehearsal must control. */
  replacement?: string
  /** The database that it switches to. */
  uses?: string
}

const READS = /^(SELECT|VALUES|TABLE|SHOW|EXPLAIN|DESC|DESCRIBE|DO|GET|HELP|SIGNAL)$/
const DML = ['INSERT', 'REPLACE', 'UPDATE', 'DELETE']
const UNSUPPORTED = /^(LOAD|PREPARE|EXECUTE|DEALLOCATE|HANDLER|BEGIN|SET)$/
const NAMED = /^(CREATE|ALTER|DROP|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|UNLOCK|XA|FLUSH|KILL|ANALYZE|OPTIMIZE|RESET)$/
const ACCESS = /^(tx|transaction)_read_only$/
const KEPT_VARIABLES =
  /^(autocommit|completion_type|(tx|transaction)_(isolation|read_only)|\w*wait_timeout|max_(statement|execution)_time|idle_\w*timeout|innodb_snapshot_isolation)$/
const SWITCHED: Record<string, boolean> = { 0: false, OFF: false, FALSE: false, 1: true, ON: true, TRUE: true }

/** Splits `sql` into statements, and says what each means for a transaction. The server judges their syntax. */
export function classify(sql: string, backslashEscapes = true): Statement<Analysis>[] {
  const parts = splitAt(tokenize(sql, backslashEscapes), ';').filter(({ length }) => length > 0)
  if (parts.length === 0) return [{ kind: 'read', text: sql, analysis: { sql, tokens: [], calls: [] } }]
  return parts.map((tokens) => {
    const text = parts.length > 1 ? sql.slice(tokens[0]?.start, tokens.at(-1)?.end) : sql
    return control(text, tokens) ?? other(text, { sql, tokens, calls: callsIn(tokens) })
  })
}

function refused(text: string, reason: StopReason, what: string): Statement<Analysis> {
  const detail = `${what} ${reason === 'unsupported' ? 'cannot be rehearsed' : 'could commit, or outlive a rollback'}`
  return { kind: 'refused', text, stop: { reason, detail } }
}

function wordsOf(tokens: Token[]): string {
  return tokens
    .slice(0, 12)
    .map(({ keyword, text }) => keyword ?? (text === ',' ? ',' : '?'))
    .join(' ')
}

function readOnlyIn(words: string): boolean | undefined {
  return /READ (ONLY|WRITE)/.test(words) ? words.includes('READ ONLY') : undefined
}

function control(text: string, tokens: Token[]): Statement<Analysis> | undefined {
  const words = wordsOf(tokens)
  const name = nameIn(tokens.at(-1)).toLowerCase()
  if (/^(BEGIN( WORK)?$|START TRANSACTION\b)/.test(words))
    return { kind: 'begin', text, tag: 'BEGIN', readOnly: readOnlyIn(words) }
  const [, end, chain] =
    /^(COMMIT|ROLLBACK)(?: WORK)?(?:( AND CHAIN)| AND NO CHAIN)?(?: NO RELEASE)?$/.exec(words) ?? []
  if (end) return { kind: end === 'COMMIT' ? 'commit' : 'rollback', text, chain: Boolean(chain) }
  if (/^SAVEPOINT \S+$/.test(words)) return { kind: 'savepoint', text, name }
  if (/^RELEASE SAVEPOINT \S+$/.test(words)) return { kind: 'release', text, name }
  if (/^ROLLBACK( WORK)? TO( SAVEPOINT)? \S+$/.test(words)) return { kind: 'rollback-to', text, name }
  return undefined
}

function other(text: string, analysis: Analysis): Statement<Analysis> {
  const { sql, tokens, calls } = analysis
  let hazard: Statement<Analysis> | undefined
  walk(tokens, ({ kind, keyword }, next) => {
    if (kind === 'executable') hazard = refused(text, 'unsupported', 'an executable comment')
    if (keyword === 'SETVAL' && next?.inner) hazard = refused(text, 'unsafe-statement', 'SETVAL')
    if (keyword === 'INTO' && /^(OUT|DUMP)FILE$/.test(next?.keyword ?? ''))
      hazard = refused(text, 'unsafe-statement', 'a file')
  })
  if (hazard) return hazard
  const callOut = calls.find((name) => CALLS_OUT.test(name))
  if (callOut) return refused(text, 'unsafe-statement', `${callOut}()`)
  const words = wordsOf(tokens)
  const at = tokens[0]?.keyword === 'WITH' ? indexOfKeyword(tokens, 'SELECT', ...DML) : 0
  const verb = tokens[at]?.keyword ?? 'SELECT'
  if (DML.includes(verb)) return { kind: 'write', text, analysis: { ...analysis, dml: dmlIn(sql, tokens, at) } }
  if (READS.test(verb)) return { kind: calls.length > 0 ? 'write' : 'read', text, analysis }
  if (verb === 'CALL') {
    const procedure = nameIn(tokens.findLast(({ inner }) => !inner)).toLowerCase()
    return { kind: 'write', text, analysis: { ...analysis, calls: [...calls, procedure] } }
  }
  if (/^(CREATE( OR REPLACE)?|DROP) TEMPORARY TABLE/.test(words)) return { kind: 'write', text, analysis }
  if (verb === 'USE') return { kind: 'setting', text, analysis: { ...analysis, uses: nameIn(tokens[1]) } }
  if (verb === 'SET' && tokens[1]?.keyword !== 'STATEMENT') return setting(text, analysis, words)
  if (UNSUPPORTED.test(verb)) return refused(text, 'unsupported', `this ${verb} statement`)
  return refused(text, 'unsafe-statement', NAMED.test(verb) ? verb : 'a statement of this kind')
}

function setting(text: string, analysis: Analysis, words: string): Statement<Analysis> {
  const { sql, tokens, calls } = analysis
  const [characteristics, session] = /^SET( SESSION| LOCAL)? TRANSACTION\b/.exec(words) ?? []
  if (characteristics) {
    const readOnly = readOnlyIn(words)
    const modes = readOnly === undefined ? {} : { [session ? 'readOnly' : 'nextReadOnly']: readOnly }
    return { kind: 'setting', text, analysis: { ...analysis, modes, replacement: 'DO 0' } }
  }
  const modes: TransactionModes = {}
  const rewritten: string[] = []
  let replaced = false
  for (const assignment of splitAt(tokens.slice(1), ',')) {
    const [left, right] = sidesOf(assignment)
    const target = left.map(nameIn).join(' ').toLowerCase()
    if (/^(@@)?(global|persist\w*|password|default|resource)\b/.test(target))
      return refused(text, 'unsafe-statement', 'a setting of the server')
    const variable = target.replace(/^(@@)?((session|local)[ .]+)?/, '').trim()
    const given = sql.slice(assignment[0]?.start, assignment.at(-1)?.end)
    if (!KEPT_VARIABLES.test(variable)) {
      rewritten.push(given)
      continue
    }
    replaced = true
    rewritten.push(`@understudy = ${right.some(({ kind }) => kind === 'parameter') ? '?' : '0'}`)
    if (variable !== 'autocommit' && !ACCESS.test(variable)) continue
    const value = SWITCHED[right.map((token) => token.text.replaceAll("'", '').toUpperCase()).join()]
    if (value === undefined) return refused(text, 'unsupported', `a computed value of ${variable}`)
    modes[variable === 'autocommit' ? 'autocommit' : 'readOnly'] = value
  }
  const sets = { ...analysis, modes, replacement: replaced ? `SET ${rewritten.join(', ')}` : undefined }
  return { kind: calls.length > 0 ? 'write' : 'setting', text, analysis: sets }
}
