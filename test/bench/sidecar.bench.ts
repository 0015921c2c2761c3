import { fileURLToPath } from 'node:url'
import { metric } from '../harness/cluster.js'
import { launch } from '../harness/command.js'
import { median, pin, printTable, ROUNDS, spread, wrk } from './measure.js'
import { setStage } from './stage.js'

export default async function () {
  const stage = await setStage()
  const sidecar = await stage.cluster.gateway()
  const peer = launch([stage.legacy.url], {
    program: [process.execPath, fileURLToPath(new URL('http-proxy.mjs', import.meta.url))],
  })
  const [peerUrl] = await peer.printed(/http:\S+/)
  await pin(0, sidecar.child.pid, peer.child.pid)

  const rates: [number[], number[]] = [[], []]
  let sent = 0
  // The first round warms up.
  for (let round = 0; round <= ROUNDS; round++) {
    const [ours, theirs] = [await wrk(`${sidecar.proxy}/equal.json`, 4), await wrk(`${peerUrl}/equal.json`, 4)]
    sent += ours.requests
    if (round === 0) continue
    rates[0].push(ours.perSecond)
    rates[1].push(theirs.perSecond)
  }
  const captured = await metric(sidecar.status, 'understudy_gateway_requests_total{fate="captured"}')
  if (captured < sent) throw new Error(`The sidecar captured only ${captured} of ${sent} requests`)
  printTable(
    ['Proxy, 2 kB JSON', 'Requests a second', 'Ratio'],
    [
      ['Sidecar, capturing everything to Kafka', spread(rates[0]), (median(rates[0]) / median(rates[1])).toFixed(2)],
      ['@fastify/http-proxy, capturing nothing', spread(rates[1]), '1'],
    ],
  )
  await peer.stop()
  await stage.close()
}
