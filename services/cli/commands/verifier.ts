import { kafkaSubscribe } from '../../../packages/bus/kafka/subscribe.js'
import { redisPredictions } from '../../../packages/coordination/redis/predictions.js'
import { redisTurns } from '../../../packages/coordination/redis/turns.js'
import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { relaySettings } from '../../../packages/store/settings/relay.js'
import { startVerifier } from '../../verifier/verifier.js'
import { consumerFlags, kafkaFlags, kafkaOptions, redisFlags, statusFlags, storeFlags } from '../flags/cluster.js'
import { commonFlags, defineCommand, legacyFlags, liveFlags, optional, replayFlags } from '../flags/flags.js'
import { keysFromEnvironment } from '../flags/secrets.js'
import { databaseFlags } from '../flags/writes.js'
import { runUntilStopped } from '../roles/lifecycle.js'
import { openVerifiedDatabase } from '../roles/verified-database.js'
import { openRedis, reachStore, redisOptions, serveStatus, verifierLimits } from '../roles/wiring.js'

const SUMMARY = 'replay exchanges from Kafka to the candidate, and record the verdicts'
const FLAGS = {
  ...replayFlags,
  ...legacyFlags,
  legacy: optional('URL', 'the system in service, for retries and for comparing after a cutover', parseOrigin),
  ...liveFlags,
  ...databaseFlags,
  ...kafkaFlags,
  ...consumerFlags,
  ...redisFlags,
  ...storeFlags,
  ...statusFlags,
  ...commonFlags,
}

export default defineCommand('verifier', SUMMARY, FLAGS, async (flags) => {
  const kafka = { ...kafkaOptions(flags), group: flags.kafkaGroup, plainTopic: flags.plainTopic }
  if (kafka.plainTopic === kafka.topic) throw new UsageError('--plain-topic must differ from --kafka-topic.')
  const keys = keysFromEnvironment()
  await runUntilStopped(flags.logLevel, async (lifecycle) => {
    const { log, registry, manage } = lifecycle
    const store = await reachStore(lifecycle, flags.store)
    const coordination = openRedis(lifecycle, flags, keys)
    const relay = manage(relaySettings({ store, coordination, log, verifyDiscovered: false }))
    const parts = { subscribe: kafkaSubscribe(kafka, log), store, relay, coordination, keys, log, registry }
    const writes = {
      turns: manage(redisTurns(redisOptions(flags), log)),
      predictions: flags.database ? manage(redisPredictions(redisOptions(flags), log)) : undefined,
      database: flags.database ? openVerifiedDatabase(lifecycle, flags.database) : undefined,
    }
    const verifier = manage(startVerifier({ ...flags, ...verifierLimits(flags), ...parts, ...writes }))
    const status = await serveStatus(lifecycle, flags, () => ({
      store: relay.storeReady() && verifier.isRecording(),
      kafka: verifier.ready(),
    }))
    log.info({ status }, 'The verifier is up')
  })
})
