import type { IncomingMessage } from 'node:http'
import type { Redis } from 'ioredis'
import { redisTls } from '../runtime/redis-tls.js'
import { CLOCK_HEADER, CLOCK_VARIABLES } from './protocol.js'

// A scenario sends one request at a time, so the last one's time holds for the whole process.
let told: string | undefined
let connection: Promise<Redis> | undefined
let reading = 0

/** The simulated time under a scenario that has set one, and otherwise the real time. */
export async function now(): Promise<Date> {
  const { env } = process
  if (!env[CLOCK_VARIABLES.simulated]) return new Date()
  const url = env[CLOCK_VARIABLES.redis]
  const time = url ? await read(url, env[CLOCK_VARIABLES.key] ?? '') : (told ?? env[CLOCK_VARIABLES.started])
  return time ? new Date(time) : new Date()
}

/** Takes the time from a request's header. Call it on each request; outside a scenario it does nothing. */
export function followClock({ headers }: Pick<IncomingMessage, 'headers'>): void {
  const time = headers[CLOCK_HEADER]
  if (typeof time === 'string') told = time
}

/** The connection holds the process open only while it is being read, so that a batch job ends by itself. */
async function read(url: string, key: string): Promise<string | null> {
  connection ??= import('ioredis').then(({ Redis }) =>
    new Redis(url, { maxRetriesPerRequest: 1, ...redisTls(url) }).on('error', () => {}),
  )
  const redis = await connection
  reading++
  redis.stream?.ref()
  try {
    return await redis.get(key)
  } finally {
    if (--reading === 0) redis.stream?.unref()
  }
}
