import { Counter, Gauge, Histogram, type Registry } from 'prom-client'
import { LATENCY_BOUNDS_MS } from '../../packages/model/verdicts/latency.js'
import { gaugesIn } from '../../packages/runtime/metrics.js'

export interface VerifierMetrics {
  lag: Gauge
  replay: Histogram
}

export interface VerifierStats {
  inFlight: number
  waitingBytes: number
  unrecordedBytes: number
  recording: boolean
  halted: boolean
  settingsVersion: number
  offThread: number
}

const GAUGES: [keyof VerifierStats, name: string, help: string][] = [
  ['inFlight', 'understudy_verifier_in_flight', 'Reads that are being replayed or compared'],
  ['waitingBytes', 'understudy_verifier_waiting_bytes', 'Reads set aside because their API has had its share'],
  ['unrecordedBytes', 'understudy_verifier_unrecorded_bytes', 'Verdicts and examples that the store does not have yet'],
  ['recording', 'understudy_verifier_recording', 'Whether the store took the last verdicts'],
  ['settingsVersion', 'understudy_verifier_settings_version', 'The version of the settings in force, or 0'],
  ['halted', 'understudy_rehearsals_halted', 'Whether rehearsals are halted because one was committed'],
]

export function verifierMetrics(registry: Registry, stats: () => VerifierStats): VerifierMetrics {
  const registers = [registry]
  for (const [key, name, help] of GAUGES) gaugesIn(registry)(name, help, () => Number(stats()[key]))
  new Counter({
    name: 'understudy_verifier_off_thread_total',
    help: 'Comparisons and maskings that were too heavy for the main thread',
    registers,
    collect() {
      this.reset()
      this.inc(stats().offThread)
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
