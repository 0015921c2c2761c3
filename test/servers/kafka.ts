import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { readdirSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { freePort } from './free-port.js'
import { KAFKA_JARS, programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

/** The JVM's archive of loaded classes, which halves the time of a start. It is ignored if absent or out of date. */
const KAFKA_ARCHIVE = `${KAFKA_JARS}.jsa`

const JAVAC = ['-XX:TieredStopAtLevel=1', '--module', 'jdk.compiler/com.sun.tools.javac.Main']

export interface KafkaOptions {
  /** Broker settings, over the defaults. */
  settings?: Record<string, string | number | boolean>
  /** Further listeners: the port of each security protocol, such as `{ SASL_SSL: 19093 }`. */
  listeners?: Record<string, number>
  /** SCRAM credentials, as `kafka-storage format --add-scram` takes them. */
  scram?: string[]
  /** Lets Java compile fully, for benchmarks. The default starts in about half the time. */
  optimize?: boolean
  /** The source of a Java class `Policy`, which decides what topics may be created. */
  policy?: string
  /** Writes the archive of classes when it is stopped with SIGTERM. */
  writesArchive?: boolean
}

export interface KafkaServer extends Server {
  brokers: string[]
}

interface Cluster {
  id: string
  controllerPorts: number[]
}

/** One KRaft node that is both broker and controller. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaServer> {
  return (await startKafkaCluster(1, options))[0] as KafkaServer
}

/** Several such nodes. The `brokers` of each list all of them. */
export async function startKafkaCluster(size: number, options: KafkaOptions = {}): Promise<KafkaServer[]> {
  const controllerPorts = await Promise.all(Array.from({ length: size }, freePort))
  const cluster = { id: randomBytes(16).toString('base64url'), controllerPorts }
  const nodes = await Promise.all(controllerPorts.map((_, id) => startNode(id, cluster, options)))
  return nodes.map((node) => Object.assign(node, { brokers: nodes.map(({ port }) => `127.0.0.1:${port}`) }))
}

function startNode(id: number, { controllerPorts, ...cluster }: Cluster, options: KafkaOptions): Promise<Server> {
  const program = programOf('kafka')
  return startServer('kafka', async (folder) => {
    const [port, controllerPort] = [await freePort(), controllerPorts[id]]
    const listeners = Object.entries({ PLAINTEXT: port, CONTROLLER: controllerPort, ...options.listeners })
    const settings = {
      'node.id': id,
      'process.roles': 'broker,controller',
      listeners: listeners.map(([name, at]) => `${name}://127.0.0.1:${at}`).join(','),
      'listener.security.protocol.map': listeners
        .map(([name]) => `${name}:${name === 'CONTROLLER' ? 'PLAINTEXT' : name}`)
        .join(','),
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': controllerPorts.map((at, voter) => `${voter}@127.0.0.1:${at}`).join(','),
      'log.dirs': join(folder, 'data'),
      'auto.create.topics.enable': false,
      'offsets.topic.replication.factor': controllerPorts.length,
      'offsets.topic.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'log.cleaner.dedupe.buffer.size': 2 ** 21,
      // A killed broker is refused until its old session has run out.
      'broker.session.timeout.ms': 4000,
      'broker.heartbeat.interval.ms': 500,
      ...(options.policy && { 'create.topic.policy.class.name': 'Policy' }),
      ...options.settings,
    }
    const properties = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`)
    writeFileSync(join(folder, 'server.properties'), properties.join(''))
    // The archive holds only for the same jars in the same order, with anything else after them.
    const jars = readdirSync(KAFKA_JARS).map((name) => join(KAFKA_JARS, name))
    const classPath = ['-cp', [...jars, ...(options.policy ? [folder] : [])].join(delimiter)]
    if (options.policy) {
      writeFileSync(join(folder, 'Policy.java'), options.policy)
      await promisify(execFile)(program, [...JAVAC, '-proc:none', ...classPath, 'Policy.java'], { cwd: folder })
    }
    const java = [
      ...[
        controllerPorts.length > 1 ? '-Xmx256m' : '-Xmx1g',
        '-XX:+UseSerialGC',
        '-XX:-UsePerfData',
        `-Djava.io.tmpdir=${folder}`,
      ],
      ...(options.optimize ? [] : ['-XX:TieredStopAtLevel=1']),
      ...classPath,
    ]
    const format = ['format', '-c', 'server.properties', `--cluster-id=${cluster.id}`]
    const scram = (options.scram ?? []).flatMap((credential) => ['--add-scram', credential])
    const read = `-XX:SharedArchiveFile=${KAFKA_ARCHIVE}`
    await promisify(execFile)(program, [...java, read, 'kafka.tools.StorageTool', ...format, ...scram], { cwd: folder })
    const archive = options.writesArchive ? `-XX:ArchiveClassesAtExit=${KAFKA_ARCHIVE}` : read
    return {
      program,
      args: [...java, archive, 'kafka.Kafka', 'server.properties'],
      port,
      ready: /Kafka Server started/,
    }
  })
}
