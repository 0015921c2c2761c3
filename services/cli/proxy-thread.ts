import { portPublisher } from '../../packages/bus/in-process.js'
import { localCoordination } from '../../packages/coordination/in-process.js'
import { localTurns } from '../../packages/coordination/local-turns.js'
import { rehearsalsOf } from '../../packages/gateway/writes/rehearsals.js'
import { runThread } from '../../packages/thread/thread.js'
import { startSidecar } from '../sidecar/sidecar.js'
import { createLog } from './lifetime.js'
import type { ProxyStart } from './proxy.js'
import { keysFromEnvironment } from './secrets.js'

await runThread(async ({ bus, stats, channel, secret, logLevel, rehearse, ...options }: ProxyStart) => {
  const keys = keysFromEnvironment(secret)
  const sidecar = await startSidecar({
    ...options,
    publisher: portPublisher(bus),
    coordination: localCoordination(channel),
    turns: localTurns(channel),
    rehearsals: rehearse && rehearsalsOf(rehearse, keys),
    keys,
    log: createLog(logLevel),
  })
  stats.on('message', () => stats.postMessage(sidecar.stats()))
  return sidecar
})
