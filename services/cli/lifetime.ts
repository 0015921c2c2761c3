import pino, { type Logger } from 'pino'
import { collectDefaultMetrics, Registry } from 'prom-client'

/** What one run of a long-lived command has to hand. */
export interface Lifetime {
  log: Logger
  registry: Registry
  /** Closes `resource` when the command stops or fails to start. What was opened last is closed first. */
  keep<T extends { close(): unknown }>(resource: T): T
}

export function createLog(level: string): Logger {
  return pino({ level }, pino.destination(2))
}

/** Runs `start`, then stays up until SIGTERM or SIGINT, and drains. A second signal ends the process at once. */
export async function runUntilStopped(logLevel: string, start: (life: Lifetime) => Promise<void>): Promise<void> {
  const log = createLog(logLevel)
  const registry = new Registry()
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 })
  const kept: { close(): unknown }[] = []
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
  try {
    await start({
      log,
      registry,
      keep(resource) {
        kept.push(resource)
        return resource
      },
    })
    log.info({ signal: await stopped }, 'Draining')
  } finally {
    for (const resource of kept.reverse()) await resource.close()
  }
}
