import { portPublisher } from '../../../packages/bus/in-process.js'
import { localCoordination } from '../../../packages/coordination/in-process/coordination.js'
import { localTurns } from '../../../packages/coordination/in-process/turns.js'
import { rehearsalsOf } from '../../../packages/gateway/writes/rehearsals.js'
import { runThread } from '../../../packages/runtime/thread.js'
import { startSidecar } from '../../sidecar/sidecar.js'
import { keysFromEnvironment } from '../flags/secrets.js'
import { createLog } from './lifecycle.js'
import { recording } from './recording.js'
import type { ProxyStart } from './sidecar.js'

await runThread(async ({ bus, stats, channel, secret, logLevel, rehearse, record, ...options }: ProxyStart) => {
  const keys = keysFromEnvironment(secret)
  const shared = { keys, coordination: localCoordination(channel), log: createLog(logLevel) }
  const sidecar = await startSidecar({
    ...options,
    ...shared,
    publisher: await recording(portPublisher(bus), record, shared),
    turns: localTurns(channel),
    rehearsals: rehearse && rehearsalsOf(rehearse, keys),
  })
  stats.on('message', () => stats.postMessage(sidecar.stats()))
  return sidecar
})
