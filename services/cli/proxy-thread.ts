import { portPublisher } from '../../packages/bus/in-process.js'
import { localCoordination } from '../../packages/coordination/in-process.js'
import { runThread } from '../../packages/thread/thread.js'
import { startSidecar } from '../sidecar/sidecar.js'
import { createLog } from './lifetime.js'
import type { ProxyStart } from './proxy.js'
import { keysFromEnvironment } from './secrets.js'

await runThread(async ({ bus, stats, channel, secret, logLevel, ...options }: ProxyStart) => {
  const sidecar = await startSidecar({
    ...options,
    publisher: portPublisher(bus),
    coordination: localCoordination(channel),
    keys: keysFromEnvironment(secret),
    log: createLog(logLevel),
  })
  stats.on('message', () => stats.postMessage(sidecar.stats()))
  return sidecar
})
