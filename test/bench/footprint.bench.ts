import { setTimeout as sleep } from 'node:timers/promises'
import { startServe } from '../harness/serve.js'
import { USUAL } from './bodies.js'
import { cpuSeconds, printTable, residentMb } from './measure.js'
import { openLoop } from './open-loop.js'
import { pathsOf, setStage } from './setup.js'

const MINUTES = process.env.BENCH_QUICK ? 2 : 10
const PER_SECOND = 3000
const IDLE_SECONDS = 30

export default async function () {
  const stage = await setStage([USUAL])
  const [gateway, verifier, admin] = await Promise.all([
    stage.cluster.gateway(),
    stage.cluster.verifier(),
    stage.cluster.admin(),
  ])
  const rows: string[][] = []
  for (let minute = 1; minute <= MINUTES; minute++) {
    const dead = minute > MINUTES / 2
    if (dead) await stage.candidate.kill()
    const peaks = [0, 0]
    const sampler = setInterval(() => {
      for (const [i, { child }] of [gateway, verifier].entries())
        peaks[i] = Math.max(peaks[i] ?? 0, residentMb(child.pid))
    }, 500)
    await openLoop(gateway.proxy, pathsOf(USUAL), PER_SECOND, 60)
    clearInterval(sampler)
    rows.push([`${minute}${dead ? ', candidate dead' : ''}`, ...peaks.map((mb) => mb.toFixed(0))])
  }
  printTable([`Minute, at ${PER_SECOND} requests a second`, 'Sidecar, peak MB', 'Verifier, peak MB'], rows)

  const serve = await startServe({ legacy: stage.legacy.url, candidate: stage.legacy.url })
  const processes = Object.entries({ gateway, verifier, admin, serve })
  // The garbage collector tidies up some seconds after the last work.
  await sleep(20_000)
  const before = processes.map(([, { child }]) => cpuSeconds(child.pid))
  await sleep(IDLE_SECONDS * 1000)
  const share = (pid: number | undefined, i: number) =>
    (((cpuSeconds(pid) - (before[i] ?? 0)) * 100) / IDLE_SECONDS).toFixed(2)
  printTable(
    ['Idle', '% of a core'],
    processes.map(([name, { child }], i) => [name, share(child.pid, i)]),
  )
  await serve.stop()
  await stage.close()
}
