import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { freePort } from './free-port.js'
import { KAFKA_JARS, programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface KafkaOptions {
  /** Broker settings, over the defaults. */
  settings?: Record<string, string | number | boolean>
  /** Further listeners: the port of each security protocol, such as `{ SASL_SSL: 19093 }`. */
  listeners?: Record<string, number>
  /** SCRAM credentials, as `kafka-storage format --add-scram` takes them. */
  scram?: string[]
  /** Lets Java compile fully, for benchmarks. The default starts in about half the time. */
  optimize?: boolean
}

export interface KafkaServer extends Server {
  brokers: string[]
}

/** One KRaft node that is both broker and controller. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaServer> {
  const program = programOf('kafka')
  const server = await startServer('kafka', async (folder) => {
    const [port, controllerPort] = [await freePort(), await freePort()]
    const listeners = Object.entries({ PLAINTEXT: port, CONTROLLER: controllerPort, ...options.listeners })
    const settings = {
      'node.id': 1,
      'process.roles': 'broker,controller',
      listeners: listeners.map(([name, at]) => `${name}://127.0.0.1:${at}`).join(','),
      'listener.security.protocol.map': listeners
        .map(([name]) => `${name}:${name === 'CONTROLLER' ? 'PLAINTEXT' : name}`)
        .join(','),
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': `1@127.0.0.1:${controllerPort}`,
      'log.dirs': join(folder, 'data'),
      'auto.create.topics.enable': false,
      'offsets.topic.replication.factor': 1,
      'offsets.topic.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'log.cleaner.dedupe.buffer.size': 2 ** 21,
      // A killed broker is refused until its old session has run out.
      'broker.session.timeout.ms': 4000,
      'broker.heartbeat.interval.ms': 500,
      ...options.settings,
    }
    const properties = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`)
    writeFileSync(join(folder, 'server.properties'), properties.join(''))
    const java = [
      ...['-Xmx1g', '-XX:+UseSerialGC', '-XX:-UsePerfData', `-Djava.io.tmpdir=${folder}`],
      ...(options.optimize ? [] : ['-XX:TieredStopAtLevel=1']),
      ...['-cp', join(KAFKA_JARS, '*')],
    ]
    const format = ['format', '-c', 'server.properties', `--cluster-id=${randomBytes(16).toString('base64url')}`]
    const scram = (options.scram ?? []).flatMap((credential) => ['--add-scram', credential])
    await promisify(execFile)(program, [...java, 'kafka.tools.StorageTool', ...format, ...scram], { cwd: folder })
    return { program, args: [...java, 'kafka.Kafka', 'server.properties'], port, ready: /Kafka Server started/ }
  })
  return Object.assign(server, { brokers: [`127.0.0.1:${server.port}`] })
}
