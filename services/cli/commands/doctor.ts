import { UsageError } from '../../../packages/runtime/usage-error.js'
import { type Check, type CheckResult, runCheck } from '../doctor/check.js'
import { databaseCheck } from '../doctor/database.js'
import { kafkaCheck, redisCheck, storeCheck } from '../doctor/servers.js'
import { configCheck, secretCheck } from '../doctor/settings.js'
import { connectionCheck, dbProxyCheck, isolationCheck, libraryCheck } from '../doctor/systems.js'
import { consumerFlags, kafkaFlags, kafkaOptions, redisFlags, statusFlags, storeFlags } from '../flags/cluster.js'
import { defineCommand, ifGiven, type Values } from '../flags/flags.js'
import { rehearseFlags } from '../flags/writes.js'
import { allRolesFlags } from '../roles/all.js'
import { redisOptions } from '../roles/wiring.js'

// All the flags of serve and the roles, so that any of their command lines works with one word changed.
const FLAGS = {
  ...allRolesFlags,
  ...rehearseFlags,
  ...kafkaFlags,
  ...consumerFlags,
  ...redisFlags,
  ...statusFlags,
  legacy: ifGiven(allRolesFlags.legacy),
  candidate: ifGiven(allRolesFlags.candidate),
  dbProxy: { ...ifGiven(allRolesFlags.dbProxy), help: 'that proxy; checked if this or --rehearsal-url is given' },
  kafka: ifGiven(kafkaFlags.kafka),
  redis: ifGiven(redisFlags.redis),
  store: ifGiven(storeFlags.store),
  timeout: { ...allRolesFlags.timeout, help: 'how long each check may take' },
}

const SUMMARY = 'check a set-up, change nothing, and say how to mend what is wrong'

export default defineCommand('doctor', SUMMARY, FLAGS, async (flags) => {
  const byCheck = await Promise.all(
    checksOf(flags).map(async (check) =>
      (await runCheck(check, flags.timeout)).map((result) => ({ ...result, name: check.name })),
    ),
  )
  const results = byCheck.flat()
  const count = (level: CheckResult['level']): number => results.filter((result) => result.level === level).length
  const lines = results.flatMap(({ level, name, text, fix }) => [
    `${level.padEnd(9)}${name.padEnd(11)}${text}`,
    ...(fix ? [`${' '.repeat(20)}${fix}`] : []),
  ])
  const report = `${lines.join('\n')}\n\nFaults: ${count('fault')}. Warnings: ${count('warning')}.\n`
  // A check that ran out of time may still hold a connection to a frozen server.
  process.stdout.write(report, () => process.exit(count('fault') > 0 ? 1 : 0))
})

function checksOf(flags: Values<typeof FLAGS>): Check[] {
  const { config, legacy, candidate, rehearsalCandidate, rehearsalUrl, database, kafka, redis, store } = flags
  const dbProxy = flags.dbProxy ?? (rehearsalUrl && allRolesFlags.dbProxy.parse(undefined, '--db-proxy'))
  const rehearses = flags.rehearse || database !== undefined
  const secret = secretCheck(flags.data, Boolean(kafka || redis || store))
  const probing = { legacy, keys: secret.keys(), timeoutMs: flags.timeout }
  const checks = [
    config && configCheck(config, rehearses),
    store && storeCheck(store),
    redis && redisCheck(redisOptions({ ...flags, redis }), probing.keys),
    kafka && kafkaCheck(kafkaOptions({ ...flags, kafka }), flags.kafkaTopic, flags.plainTopic),
    legacy && connectionCheck('legacy', '--legacy', legacy),
    candidate && connectionCheck('candidate', '--candidate', candidate, legacy),
    rehearsalCandidate
      ? libraryCheck(rehearsalCandidate, '--rehearsal-candidate', probing)
      : candidate && rehearses && !dbProxy && libraryCheck(candidate, '--candidate', probing),
    rehearsalUrl &&
      (flags.rehearsalContained
        ? connectionCheck('instance', '--rehearsal-url', rehearsalUrl, legacy)
        : isolationCheck(rehearsalUrl, probing)),
    dbProxy && dbProxyCheck(dbProxy, probing),
    database && databaseCheck(database),
  ].flatMap((check) => check || [])
  if (checks.length > 0) return [secret, ...checks]
  throw new UsageError(
    'There is nothing to check. Give doctor the flags that you give serve or a role, such as --legacy URL.',
  )
}
