import { fstatSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import pino, { type Logger } from 'pino'
import { collectDefaultMetrics, Registry } from 'prom-client'
import { withDeadline } from '../../../packages/runtime/deadline.js'

/** How long a start that is interrupted may go on, and then how long each thing that it opened may take to close. */
const INTERRUPTED_MS = 2000
/** Longer than any role's own drain. It ends the wait for a server that is frozen. */
const CLOSE_MS = 35_000
const UNWRITTEN_LOG_BYTES = 2 ** 20

/** What a long-lived command is given: its log, its metrics, and a stack of resources to close. */
export interface Lifecycle {
  log: Logger
  registry: Registry
  /** Closes `resource` when the command stops or fails to start. What was opened last is closed first. */
  manage<T extends { close(): unknown }>(resource: T): T
}

/** A log on standard error that never ends the process. Lines that a full disk refuses go out with a later line. */
export function createLog(level: string): Logger {
  const isFile = fstatSync(2).isFile()
  // On exit, pino flushes an asynchronous destination until that works, which on a full disk is never.
  const destination = pino.destination({ dest: 2, sync: isFile, maxLength: UNWRITTEN_LOG_BYTES })
  let isBroken = false
  destination.on('error', () => {
    // A pipe or terminal that has failed does not come back.
    if (isFile) return
    isBroken = true
    destination.destroy()
  })
  // Dropping a line does not try the older ones again.
  destination.on('drop', () => destination.write(''))
  return pino({ level }, { write: (line) => isBroken || destination.write(line) })
}

/** Runs `start`, then stays up until SIGTERM or SIGINT, and drains. A second signal ends the process at once. */
export async function runUntilStopped(logLevel: string, start: (lifecycle: Lifecycle) => Promise<void>): Promise<void> {
  const log = createLog(logLevel)
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
  const registry = new Registry()
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 })
  const resources: { close(): unknown }[] = []
  const stopped = new Promise<string>((resolve) => {
    let stopping = false
    for (const signal of ['SIGTERM', 'SIGINT']) {
      process.on(signal, () => {
        // npm passes Ctrl-C on, so its child gets it twice in quick succession.
        if (stopping) process.exit(130)
        setTimeout(() => {
          stopping = true
        }, 500).unref()
        resolve(signal)
      })
    }
  })
  let interrupted = false
  try {
    const starting = start({
      log,
      registry,
      manage(resource) {
        resources.push(resource)
        return resource
      },
    })
    // A start can wait long for a server.
    const gracePeriod = stopped.then(() => sleep(INTERRUPTED_MS, true, { ref: false }))
    interrupted = await Promise.race([starting.then(() => false), gracePeriod])
    log.info({ signal: await stopped }, interrupted ? 'Stopping before the start is complete' : 'Draining')
  } finally {
    for (let resource = resources.pop(); resource; resource = resources.pop()) {
      const closing = Promise.resolve(resource).then((each) => each.close())
      await withDeadline(interrupted ? INTERRUPTED_MS : CLOSE_MS, 'A part of this process', closing).catch((error) => {
        log.warn({ cause: error.message }, 'Something did not close, and the rest is closed all the same')
        if (!interrupted) process.exitCode = 1
      })
    }
    // A connection to a frozen server never finishes closing, and an interrupted start would go on opening things.
    setTimeout(() => process.exit(), interrupted ? 0 : INTERRUPTED_MS).unref()
  }
}
