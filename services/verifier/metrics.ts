import { Gauge, Histogram, type Registry } from 'prom-client'
import { LATENCY_BOUNDS_MS } from '../../packages/model/latency.js'

export interface VerifierMetrics {
  lag: Gauge
  replay: Histogram
}

export function verifierMetrics(registry: Registry, inFlight: () => number): VerifierMetrics {
  const registers = [registry]
  new Gauge({
    name: 'understudy_verifier_in_flight',
    help: 'Replays awaiting the candidate',
    registers,
    collect() {
      this.set(inFlight())
    },
  })
  return {
    lag: new Gauge({
      name: 'understudy_verifier_lag_seconds',
      help: 'The age of the last exchange when it was taken off the bus',
      registers,
    }),
    replay: new Histogram({
      name: 'understudy_verifier_replay_seconds',
      help: 'How long the candidate took to answer',
      buckets: LATENCY_BOUNDS_MS.map((ms) => ms / 1000),
      registers,
    }),
  }
}
