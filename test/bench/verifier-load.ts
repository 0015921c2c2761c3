import { randomUUID } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { batchWriter } from '../../packages/bus/wire/batch.js'
import { sealBatch } from '../../packages/bus/wire/record.js'
import { keys } from '../harness/captures.js'
import { launch, scratchFolder } from '../harness/command.js'
import { recordingLog } from '../servers/recording-log.js'
import { type BodyKind, bodyOf } from './bodies.js'
import { cpuSeconds, pin } from './measure.js'
import { pathsOf, requestsTo, type Stage } from './setup.js'

const BATCH_BYTES = 500_000
const ROUND_SECONDS = 2.5
/** The most that the bodies of one round may take. */
const ROUND_BYTES = 1e9
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/

/** Exchanges a second, and microseconds of CPU time for each. */
export interface Figure {
  rate: number
  cpu: number
}

const withOtherUuid = (served: Buffer) => Buffer.from(served.toString().replace(UUID, randomUUID()))

/** Legacy's body, given the candidate's. */
const CASES = {
  'byte-equal': (served: Buffer) => served,
  'one rule': withOtherUuid,
  'another token': withOtherUuid,
  'two rules': (_: Buffer, kind: BodyKind, n: number) => bodyOf(kind, n),
  'all mismatch': (_: Buffer, kind: BodyKind, n: number) => bodyOf(kind, n, 2),
}
export type Case = keyof typeof CASES

export const GOREPLAY = {
  // The fastest of the settings tried. Unless it tracks responses, it closes each connection without reading the body,
  // and it keeps only two connections open between requests.
  'GoReplay, tuned': '--output-http-workers 2 --output-http-workers-min 2 --output-http-track-response --output-null',
  'GoReplay, default': '',
}

/** The records that a gateway would have published for `count` requests. */
async function recordsOf(stage: Stage, kind: BodyKind, bodies: Buffer[], count: number) {
  const paths = pathsOf(kind)
  const headers = [...(await fetch(stage.legacy.url + paths[0], { method: 'HEAD' })).headers].flat()
  const ordered = [
    'server',
    'date',
    'content-type',
    'content-length',
    'last-modified',
    'content-encoding',
    'accept-ranges',
  ].flatMap((name) => (headers.includes(name) ? [name, headers[headers.indexOf(name) + 1] as string] : []))
  const records: Buffer[] = []
  const source = randomUUID()
  let writer = batchWriter()
  for (let n = 0; n < count; n++) {
    const request = {
      method: 'GET',
      url: paths[n % paths.length] as string,
      headers: ['Host', 'bench'],
      body: Buffer.alloc(0),
    }
    const response = { status: 200, headers: ordered, body: bodies[n % paths.length] as Buffer }
    writer.add(`GET /${kind.key}/:n`, { at: Date.now(), latencyMs: 1, request, response })
    if (writer.size() < BATCH_BYTES && n < count - 1) continue
    records.push(await sealBatch(keys, writer.finish({ source, sequence: records.length, at: Date.now(), skips: [] })))
    writer = batchWriter()
  }
  return records
}

/** Starts a verifier on core 0. */
export async function startVerifier(stage: Stage) {
  const { child } = await stage.cluster.verifier(['--max-age', '1h', '--timeout', '1m'])
  const publisher = kafkaPublisher(stage.servers.kafka, recordingLog())
  await pin(0, child.pid)

  /** A round lasts from the first record's publishing until the store holds the right verdict for every exchange. */
  function rounds(kind: BodyKind, how: Case) {
    const bodies = pathsOf(kind).map((path, n) => CASES[how](readFileSync(join(stage.root, path)), kind, n))
    const verdict = how === 'all mismatch' ? 'mismatch' : 'match'
    let count = Math.ceil(1.2e8 / (kind.bytes + 8000))
    return async (): Promise<Figure> => {
      const records = await recordsOf(stage, kind, bodies, count)
      const goal = (await stage.counted(verdict)) + count
      const [started, cpuBefore] = [performance.now(), cpuSeconds(child.pid)]
      for (const value of records) await publisher.publish({ key: randomUUID(), value })
      while ((await stage.counted(verdict)) < goal) {
        if (performance.now() - started > 60_000)
          throw new Error(`Not all are a ${verdict}: ${JSON.stringify(await stage.admin.apis())}`)
        await sleep(40)
      }
      const rate = (count * 1000) / (performance.now() - started)
      const cpu = ((cpuSeconds(child.pid) - cpuBefore) * 1e6) / count
      count = Math.ceil(Math.min(rate * ROUND_SECONDS, ROUND_BYTES / kind.bytes))
      return { rate, cpu }
    }
  }
  return { rounds, close: () => publisher.close() }
}

/** GoReplay sends a file of requests to the candidate, and compares nothing. A round starts once it is under way. */
export function goReplayRounds(program: string, stage: Stage, kind: BodyKind, how: keyof typeof GOREPLAY) {
  const file = join(scratchFolder(), 'requests.gor')
  const paths = pathsOf(kind)
  const record = (n: number) =>
    `1 ${n.toString(16).padStart(24, '0')} 1800000000000000000 0\nGET ${paths[n % paths.length]} HTTP/1.1\r\nHost: bench\r\n\r\n\n🐵🙈🙉\n`
  writeFileSync(file, Array.from({ length: 150_000 }, (_, n) => record(n)).join(''))
  const input = ['--input-file', file, '--input-file-loop', '--input-file-read-depth', '20000']
  const output = ['--output-http', stage.candidate.url, ...GOREPLAY[how].split(' ').filter(Boolean)]
  return async (): Promise<Figure> => {
    let polls = 0
    const sent = async () => (await requestsTo(stage.candidate)) - ++polls
    const before = await sent()
    const running = launch(['--cpu-list', '0', program, ...input, ...output], { program: ['taskset'] })
    const now = async () => ({ count: await sent(), ms: performance.now(), cpu: cpuSeconds(running.child.pid) })
    while ((await sent()) - before < 3e7 / (kind.bytes + 10_000)) {
      if (running.child.exitCode !== null) throw new Error(`GoReplay ended:\n${running.output.stderr}`)
      await sleep(20)
    }
    const first = await now()
    await sleep(ROUND_SECONDS * 500)
    const last = await now()
    await running.stop('SIGKILL')
    const count = last.count - first.count
    return { rate: (count * 1000) / (last.ms - first.ms), cpu: ((last.cpu - first.cpu) * 1e6) / count }
  }
}
