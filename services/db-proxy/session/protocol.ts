import { sqlError } from '../../../packages/database/postgres/errors.js'
import { Fields, type Frame, frame, frameOf, int16, int32, typeOf } from '../../../packages/database/postgres/frames.js'
import type { MessageReader } from '../../../packages/database/postgres/reader.js'
import type { Statement } from '../../../packages/rehearsal/dialect.js'
import { type Analysis, classify } from '../../../packages/rehearsal/postgres/classify.js'
import { type Binding, UNBOUND } from '../wire/backend.js'
import { errorFrame } from '../wire/errors.js'
import { type Result, tagged, withFormats } from '../wire/results.js'
import type { MessageWriter } from '../wire/writer.js'
import { answerHousekeeping } from './housekeeping.js'
import type { Session } from './session.js'

const MAX_NAMES = 100_000
const PARSED = frame('1')
const BOUND = frame('2')
const CLOSED = frame('3')
const NO_DATA = frame('n')
const SUSPENDED = frame('s')
const EMPTY = frame('I')

interface Prepared {
  /** Absent if the text is empty. */
  statement?: Statement<Analysis>
  types: number[]
}

interface Portal extends Prepared {
  binding: Binding
  /** A statement runs once and to its end. Its rows are then handed out as they are asked for. */
  result?: Result
  sent: number
}

/** Answers a client's simple and extended queries until it leaves. Throws what is to end its connection. */
export async function serveQueries(reader: MessageReader, writer: MessageWriter, session: Session): Promise<void> {
  const statements = new Map<string, Prepared>()
  const portals = new Map<string, Portal>()
  const { send } = writer

  function named<T>(all: Map<string, T>, name: string): T {
    const found = all.get(name)
    if (found) return found
    const [code, what] = all === portals ? ['34000', 'portal'] : ['26000', 'prepared statement']
    throw sqlError(code, `${what} "${name}" does not exist`)
  }

  function keep<T>(all: Map<string, T>, name: string, value: T): void {
    const [code, what] = all === portals ? ['42P03', 'portal'] : ['42P05', 'prepared statement']
    if (name && all.has(name)) throw sqlError(code, `${what} "${name}" already exists`)
    if (all.size >= MAX_NAMES) throw sqlError('54000', `a connection may have at most ${MAX_NAMES} ${what}s`)
    all.set(name, value)
  }

  async function execute(statement: Prepared['statement'], binding: Binding, more: boolean): Promise<Result> {
    if (!statement) return tagged()
    const result = await (answerHousekeeping(statement, binding, { session, prepared: statements }) ??
      session.execute(statement, binding, more))
    for (const notice of result.notices) send(notice)
    return result
  }

  async function describe(prepared: Prepared): Promise<Result> {
    const { statement, types } = prepared
    if (!statement || !('analysis' in statement)) return tagged()
    const result = await session.describe(statement.text, types)
    // The client will encode its values for these types, so later runs must not infer others.
    const fields = new Fields(result.parameters as Frame)
    prepared.types = fields.list(() => fields.int32())
    return result
  }

  async function run(portal: Portal): Promise<Result> {
    portal.result ??= await execute(portal.statement, portal.binding, typeOf(await reader.peek()) !== 'S')
    return portal.result
  }

  async function deliver(portal: Portal, limit: number): Promise<void> {
    const { rows, tag } = await run(portal)
    const page = rows.slice(portal.sent, limit > 0 ? portal.sent + limit : undefined)
    portal.sent += page.length
    for (const row of page) send(row)
    if (portal.sent < rows.length) send(SUSPENDED)
    else complete(tag?.startsWith('SELECT ') ? `SELECT ${page.length}` : tag)
  }

  function complete(tag: string | undefined): void {
    send(tag === undefined ? EMPTY : frame('C', tag))
  }

  const handlers: Record<string, (fields: Fields) => Promise<void> | void> = {
    async Q(fields) {
      const all = classify(fields.string())
      if (all.length === 0) complete(undefined)
      for (const statement of all) {
        const { columns, rows, tag } = await execute(statement, UNBOUND, all.length > 1)
        if (columns) send(columns)
        for (const row of rows) send(row)
        complete(tag)
        await writer.drain()
      }
    },
    async P(fields) {
      const name = fields.string()
      const [statement, second] = classify(fields.string())
      if (second) throw sqlError('42601', 'cannot insert multiple commands into a prepared statement')
      const prepared = { statement, types: fields.list(() => fields.int32()) }
      // A statement that is used at once shows its faults then, which saves a round trip.
      if (!'BD'.includes(typeOf(await reader.peek()))) await describe(prepared)
      keep(statements, name, prepared)
      send(PARSED)
    },
    B(fields) {
      const name = fields.string()
      const { statement, types } = named(statements, fields.string())
      const formats = fields.list(() => fields.int16())
      const values = fields.list(() => fields.value())
      const binding = { types, formats, values, resultFormats: fields.list(() => fields.int16()) }
      keep(portals, name, { statement, types, binding, sent: 0 })
      send(BOUND)
    },
    async D(fields) {
      const [kind, name] = [fields.char(), fields.string()]
      if (kind === 'S') {
        const prepared = named(statements, name)
        const { columns } = await describe(prepared)
        send(frameOf('t', [int16(prepared.types.length), ...prepared.types.map(int32)]))
        return send(columns ?? NO_DATA)
      }
      const portal = portals.get(name)
      if (!portal) return send((await session.describeCursor(name)).columns ?? NO_DATA)
      const next = await reader.peek()
      const execution = new Fields(next)
      if (typeOf(next) === 'E' && execution.string() === name) {
        await reader.next()
        send((await run(portal)).columns ?? NO_DATA)
        return deliver(portal, execution.int32())
      }
      const { columns } = portal.result ?? (await describe(portal))
      send(columns ? withFormats(columns, portal.binding.resultFormats) : NO_DATA)
    },
    E: (fields) => deliver(named(portals, fields.string()), fields.int32()),
    C(fields) {
      ;(fields.char() === 'S' ? statements : portals).delete(fields.string())
      send(CLOSED)
    },
    F() {
      throw sqlError('0A000', 'the proxy does not pass fast-path function calls on; use SELECT')
    },
    H: writer.flush,
    S() {},
    // The server too ignores what is left of a COPY that has failed.
    d() {},
    c() {},
    f() {},
  }

  let failed = false
  for (;;) {
    const message = await reader.next()
    const type = typeOf(message)
    if (type === 'X') return
    const handle = handlers[type]
    if (!handle) throw sqlError('08P01', `invalid frontend message type ${message[0]}`)
    // After an error, all is skipped until the next Sync.
    if (failed && type !== 'S') continue
    try {
      await handle(new Fields(message))
    } catch (error) {
      failed = true
      send(errorFrame(error))
      if (!'QF'.includes(type)) writer.flush()
    }
    if ('SQF'.includes(type)) {
      await session.sync(failed).catch((error) => send(errorFrame(error)))
      failed = false
      if (session.status() === 'idle') portals.clear()
      writer.ready(session.status(), session.settings())
    }
    await writer.drain()
  }
}
