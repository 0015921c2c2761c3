import { closeSync, openSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { FORMATS, type Format, piecesOf, type Sample } from '../e2e/replay-files.js'
import { launch, MAIN, run, scratchFolder } from '../harness/command.js'
import { median, pin, printTable, ROUNDS, spread } from './measure.js'

const PEERS = fileURLToPath(new URL('replay-peers.mjs', import.meta.url))
const EXCHANGES = 100_000
const LARGE_BYTES = 1e9
const REPORT_MEMORY = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))'
const holdings = Array.from({ length: 32 }, (_, n) => ({
  symbol: `SYM${n}`,
  quantity: n * 7,
  price: 1234.5,
  side: 'buy',
}))
const BODY = JSON.stringify({ holdings, memo: '' }).replace(
  '""',
  `"${'x'.repeat(2048 - JSON.stringify({ holdings, memo: '' }).length)}"`,
)

export default async function () {
  const file = join(scratchFolder(), 'traffic')
  const server = launch(['serve', BODY], { program: [process.execPath, PEERS] })
  const [url = ''] = await server.printed(/http\S+/)
  await pin(1, server.child.pid)

  /** Writes the file, and gives the number of exchanges in it. */
  function write(format: Format, isEnough: (count: number, bytes: number) => boolean) {
    let [count, bytes] = [0, 0]
    function* samples(): Generator<Sample> {
      while (!isEnough(count, bytes)) yield { url: `/accounts/${count++}`, sent: [['Accept', '*/*']], body: BODY }
    }
    const descriptor = openSync(file, 'w')
    for (const piece of piecesOf(format, samples())) {
      writeFileSync(descriptor, piece)
      bytes += piece.length
    }
    closeSync(descriptor)
    return count
  }

  /** Times a whole process on core 0, its start included. */
  async function timed(args: string[], count: number) {
    const started = performance.now()
    const program = ['taskset', '--cpu-list', '0', process.execPath, '--import', REPORT_MEMORY]
    const { code, stdout, stderr } = await run(args, { program })
    if (code !== 0 || (stdout && JSON.parse(stdout).counts.match !== count)) throw new Error(stdout + stderr)
    return { perSecond: (count * 1000) / (performance.now() - started), megabytes: (Number(stderr) * 1024) / 1e6 }
  }
  const replay = (count: number) => timed([MAIN, 'replay', file, '--candidate', url, '--json'], count)

  const rows: string[][] = []
  for (const format of FORMATS) {
    write(format, (count) => count === EXCHANGES)
    const [bare, ours]: [number[], number[]] = [[], []]
    for (let round = 0; round < ROUNDS; round++) {
      bare.push((await timed([PEERS, 'loop', url, `${EXCHANGES}`, BODY], EXCHANGES)).perSecond)
      ours.push((await replay(EXCHANGES)).perSecond)
    }
    const large = await replay(write(format, (_, bytes) => bytes >= LARGE_BYTES))
    rmSync(file)
    const share = `${Math.round((100 * median(ours)) / median(bare))}%`
    rows.push([format, spread(ours), spread(bare), share, `${Math.round(large.megabytes)} MB`])
  }
  printTable(['Replay, 2 kB JSON', 'Exchanges a second', 'Bare undici loop', 'Share', 'Peak memory, 1 GB file'], rows)
  await server.stop()
}
