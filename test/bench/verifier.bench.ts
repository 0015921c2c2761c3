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
import { type BodyKind, bodyOf, KINDS, USUAL } from './bodies.js'
import { findPeer, inRounds, pin, printTable, ratio, spread } from './measure.js'
import { pathsOf, requestsTo, type Stage, setStage } from './setup.js'

const BATCH_BYTES = 500_000
// The fastest of the settings tried. Unless it tracks responses, it closes each connection without reading the body,
// and it keeps only two connections open between requests.
const GOREPLAY_TUNED =
  '--output-http-workers 2 --output-http-workers-min 2 --output-http-track-response --output-null'.split(' ')
type Case = 'equal' | 'ruled' | 'storm'

/** Enough for a round of a second or two. */
const roundSize = ({ bytes }: BodyKind, how: Case, usual: boolean) =>
  Math.ceil(((usual ? 3 : 1) * (how === 'equal' ? 3e8 : 3e7)) / (bytes + (how === 'equal' ? 10_000 : 1000)))

/** The records that a gateway would have published for `count` requests. */
async function recordsOf(stage: Stage, kind: BodyKind, how: Case, count: number) {
  const paths = pathsOf(kind)
  const bodies = paths.map((path, n) =>
    how === 'equal' ? readFileSync(join(stage.root, path)) : bodyOf(kind, n, how === 'storm' ? 2 : 1),
  )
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

/** GoReplay sends a file of requests to the candidate, and compares nothing. */
async function goReplayRate(program: string, stage: Stage, kind: BodyKind, options: string[]) {
  const count = roundSize(kind, 'equal', kind === USUAL) / (options.length > 0 ? 1 : 3)
  const file = join(scratchFolder(), 'requests.gor')
  const paths = pathsOf(kind)
  const record = (n: number) =>
    `1 ${n.toString(16).padStart(24, '0')} 1800000000000000000 0\nGET ${paths[n % paths.length]} HTTP/1.1\r\nHost: bench\r\n\r\n\n🐵🙈🙉\n`
  writeFileSync(file, Array.from({ length: 2 * count }, (_, n) => record(n)).join(''))
  const before = await requestsTo(stage.candidate)
  const input = ['--input-file', file, '--input-file-loop', '--input-file-read-depth', '20000']
  const output = ['--output-http', stage.candidate.url, ...options]
  const running = launch(['--cpu-list', '0', program, ...input, ...output], { program: ['taskset'] })
  let polls = 0
  async function reached(requests: number) {
    for (;;) {
      const sent = (await requestsTo(stage.candidate)) - before - ++polls
      if (sent >= requests) return { sent, at: performance.now() }
      await sleep(20)
    }
  }
  const [first, last] = [await reached(count / 10), await reached(count)]
  await running.stop('SIGKILL')
  return ((last.sent - first.sent) * 1000) / (last.at - first.at)
}

export default async function () {
  const kinds = process.env.BENCH_QUICK ? [USUAL] : KINDS
  const stage = await setStage(kinds)
  const verifier = await stage.cluster.verifier(['--max-age', '1h', '--timeout', '1m'])
  const publisher = kafkaPublisher(stage.servers.kafka, recordingLog())
  const gor = findPeer('gor')
  await pin(0, verifier.child.pid)

  /** From the first record's publishing until the store holds the right verdict for every exchange. */
  const verifiedRate = (kind: BodyKind, how: Case) => async () => {
    const count = roundSize(kind, how, kind === USUAL)
    const records = await recordsOf(stage, kind, how, count)
    const verdict = how === 'storm' ? 'mismatch' : 'match'
    const goal = (await stage.counted(verdict)) + count
    const started = performance.now()
    for (const value of records) await publisher.publish({ key: randomUUID(), value })
    while ((await stage.counted(verdict)) < goal) {
      if (performance.now() - started > 60_000)
        throw new Error(`Not all are a ${verdict}: ${JSON.stringify(await stage.admin.apis())}`)
      await sleep(40)
    }
    return (count * 1000) / (performance.now() - started)
  }

  const rows: string[][] = []
  for (const kind of [USUAL, ...kinds.filter((each) => each !== USUAL)]) {
    const peer = gor && kind.format === 'json' ? [() => goReplayRate(gor, stage, kind, GOREPLAY_TUNED)] : []
    const [equal = [], ruled = [], theirs] = await inRounds([
      verifiedRate(kind, 'equal'),
      verifiedRate(kind, 'ruled'),
      ...peer,
    ])
    rows.push([
      kind.title,
      spread(equal),
      spread(ruled),
      ...(theirs ? [spread(theirs), ratio(equal, theirs), ratio(ruled, theirs)] : ['', '', '']),
    ])
  }
  printTable(
    [
      'Exchanges a second, Kafka to store',
      'Byte-equal',
      'Structural, with rules',
      'GoReplay, tuned',
      'Equal ratio',
      'Structural ratio',
    ],
    rows,
  )
  if (gor) {
    const [ours = [], theirs = []] = await inRounds([
      verifiedRate(USUAL, 'equal'),
      () => goReplayRate(gor, stage, USUAL, []),
    ])
    printTable(
      ['2 kB JSON, a second', 'Byte-equal', 'GoReplay, default output', 'Ratio'],
      [['Exchanges', spread(ours), spread(theirs), ratio(ours, theirs)]],
    )
  } else console.log('GoReplay was not found: put gor on the PATH, or name it in GOR.\n')

  const [usual = [], storm = []] = await inRounds([verifiedRate(USUAL, 'ruled'), verifiedRate(USUAL, 'storm')])
  printTable(
    ['2 kB JSON, a second', 'All match under rules', 'All mismatch', 'Ratio'],
    [['Recorded', spread(usual), spread(storm), ratio(storm, usual)]],
  )
  await publisher.close()
  await stage.close()
}
