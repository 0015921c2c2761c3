import { kafkaPublisher } from '../../../packages/bus/kafka/publisher.js'
import { redisTurns } from '../../../packages/coordination/redis/turns.js'
import { rehearsalsOf } from '../../../packages/gateway/writes/rehearsals.js'
import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { gatewayMetrics } from '../../sidecar/metrics.js'
import { startSidecar } from '../../sidecar/sidecar.js'
import { kafkaFlags, kafkaOptions, redisFlags, statusFlags } from '../flags/cluster.js'
import { commonFlags, defineCommand, legacyFlags, optional, proxyFlags } from '../flags/flags.js'
import { keysFromEnvironment } from '../flags/secrets.js'
import { rehearsalFlags, rehearsalOptions, rehearseFlags } from '../flags/writes.js'
import { runUntilStopped } from '../roles/lifecycle.js'
import { recording } from '../roles/recording.js'
import { openRedis, redisOptions, serveStatus } from '../roles/wiring.js'

const SUMMARY = 'proxy clients to legacy, and publish the exchanges to Kafka'
const FLAGS = {
  ...legacyFlags,
  ...proxyFlags,
  ...rehearseFlags,
  candidate: optional('URL', 'the system that rehearses them, or that serves APIs which are cut over', parseOrigin),
  ...rehearsalFlags,
  ...kafkaFlags,
  ...redisFlags,
  ...statusFlags,
  ...commonFlags,
}

export default defineCommand('gateway', SUMMARY, FLAGS, async (flags) => {
  const kafka = kafkaOptions(flags)
  const rehearse = rehearsalOptions(flags, flags.rehearse, '--rehearse')
  const keys = keysFromEnvironment()
  await runUntilStopped(flags.logLevel, async (lifecycle) => {
    const { log, registry, manage } = lifecycle
    const coordination = openRedis(lifecycle, flags, keys)
    const limits = { captureBytes: flags.captureLimit, bufferBytes: flags.bufferLimit }
    const publisher = await recording(kafkaPublisher(kafka, log), flags.record, { keys, coordination, log })
    const writes = {
      turns: manage(redisTurns(redisOptions(flags), log)),
      rehearsals: rehearse && rehearsalsOf(rehearse, keys),
    }
    const sidecar = manage(await startSidecar({ ...flags, ...limits, ...writes, publisher, coordination, keys, log }))
    gatewayMetrics(registry, sidecar.stats)
    // Clients are served with Kafka and Redis away, so neither may take a gateway out of its load balancer.
    const status = await serveStatus(lifecycle, flags, () => ({}))
    log.info({ proxy: sidecar.url, status }, 'The gateway is up')
  })
})
