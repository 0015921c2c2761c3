import { randomUUID } from 'node:crypto'
import type { OutgoingRecord } from '../../packages/bus/bus.js'
import type { Batch } from '../../packages/bus/wire/batch.js'
import { openRecord } from '../../packages/bus/wire/record.js'
import { localCoordination } from '../../packages/coordination/in-process/coordination.js'
import { localTurns } from '../../packages/coordination/in-process/turns.js'
import { configSchema } from '../../packages/model/settings/settings.js'
import { SETTINGS_TOPIC, snapshotOf } from '../../packages/model/settings/snapshot.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { recordingLog } from '../servers/recording-log.js'
import { SECRET } from './command.js'

export const keys = deriveKeys(SECRET)

/** The parts that a gateway needs, with a bus that opens and keeps what it is given. */
export async function gatewayParts(config: object = {}) {
  const coordination = localCoordination(randomUUID())
  await coordination.broadcast(SETTINGS_TOPIC, snapshotOf(configSchema.parse(config), true))
  const turns = localTurns(randomUUID())
  const batches: Batch[] = []
  const bus = {
    batches,
    /** Runs before each record is taken, and may throw or wait. */
    gate: (_: OutgoingRecord): unknown => undefined,
    exchanges: () => batches.flatMap(({ exchanges }) => exchanges.map(({ api, exchange }) => ({ api, ...exchange }))),
    skips() {
      const counts: Record<string, number> = {}
      for (const { api, reason, count } of batches.flatMap(({ skips }) => skips)) {
        counts[`${api} ${reason}`] = (counts[`${api} ${reason}`] ?? 0) + count
      }
      return counts
    },
    async publish(record: OutgoingRecord) {
      await bus.gate(record)
      batches.push(await openRecord(keys, record.value))
    },
    close() {
      turns.close()
      return coordination.close()
    },
  }
  return { bus, publisher: bus, coordination, turns, keys, log: recordingLog() }
}
