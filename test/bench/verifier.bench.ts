import { kindOf } from './bodies.js'
import { DIFFERING, timeDiffering } from './differing.js'
import { findPeer, inRounds, median, ratio, spread, startTable } from './measure.js'
import { setStage } from './setup.js'
import { type Case, type Figure, GOREPLAY, goReplayRounds, startVerifier } from './verifier-load.js'

/** Each row sets the verifier's rate in one case against another rate on the same bodies. */
const ROWS: [name: string, kind: string, measured: Case, against: Case | keyof typeof GOREPLAY, target?: number][] = [
  ['equal-2kb', 'json-2000', 'byte-equal', 'GoReplay, tuned', 1.5],
  ['rules-2kb', 'json-2000', 'two rules', 'GoReplay, tuned', 1.25],
  ['equal-200kb', 'json-200000', 'byte-equal', 'GoReplay, tuned', 0.4],
  ['equal-5mb', 'json-5000000', 'byte-equal', 'GoReplay, tuned', 0.4],
  ['json-2kb', 'json-2000', 'one rule', 'byte-equal', 0.85],
  ['json-200kb', 'json-200000', 'one rule', 'byte-equal', 0.75],
  ['xml-2kb', 'xml-2000', 'one rule', 'byte-equal', 0.8],
  ['xml-200kb', 'xml-200000', 'one rule', 'byte-equal', 0.75],
  ['html-2kb', 'html-2000', 'another token', 'byte-equal', 0.8],
  ['html-200kb', 'html-200000', 'another token', 'byte-equal', 0.75],
  ['gzip-2kb', 'json-2000-gzip', 'two rules', 'byte-equal'],
  ['mismatch-2kb', 'json-2000', 'all mismatch', 'two rules'],
  ['untuned-2kb', 'json-2000', 'byte-equal', 'GoReplay, default'],
]

async function kafkaToStore(rows: typeof ROWS) {
  const stage = await setStage([...new Set(rows.map(([, kind]) => kindOf(kind)))])
  const verifier = await startVerifier(stage)
  const gor = findPeer('gor')
  if (!gor) console.log('GoReplay was not found: put gor on the PATH, or name it in GOR.\n')
  const print = startTable(
    ['Row', 'Kafka to store', 'A second', 'Against', 'A second', 'Ratio', 'Target', 'CPU, µs each'],
    [12, 30, 22, 17, 22, 5, 6, 16],
  )
  for (const [name, key, measured, against, target] of rows) {
    const kind = kindOf(key)
    const other =
      against in GOREPLAY ? gor && goReplayRounds(gor, stage, kind, against) : verifier.rounds(kind, against)
    const figures = await inRounds<Figure>([verifier.rounds(kind, measured), ...(other ? [other] : [])])
    const [ours = [], theirs] = figures.map((each) => each.map(({ rate }) => rate))
    const compared = theirs ? [spread(theirs), ratio(ours, theirs)] : ['', '']
    const cpu = figures.map((each) => Math.round(median(each.map(({ cpu }) => cpu)))).join(' and ')
    print([name, `${kind.title}, ${measured}`, spread(ours), against, ...compared, `${target ?? ''}`, cpu])
  }
  console.log()
  await verifier.close()
  await stage.close()
}

export default async function (chosen?: string[]) {
  const names = [...ROWS, ...DIFFERING].map(([name]) => name)
  const wanted = chosen ?? (process.env.BENCH_QUICK ? names.slice(0, 2) : names)
  const unknown = wanted.find((name) => !names.includes(name))
  if (unknown !== undefined) {
    console.error(`There is no row "${unknown}". Choose from ${names.join(', ')}.`)
    process.exit(2)
  }
  const isWanted = ([name]: [string, ...unknown[]]) => wanted.includes(name)
  if (DIFFERING.some(isWanted)) await timeDiffering(DIFFERING.filter(isWanted))
  if (ROWS.some(isWanted)) await kafkaToStore(ROWS.filter(isWanted))
}
