import type { Reason } from '../../model/verdicts/verdict.js'
import { type Block, code, type Document, paragraph, type Section } from '../../report/document.js'
import { renderJunit, type TestCase } from '../../report/formats/junit.js'
import { renderText } from '../../report/formats/text.js'
import { exitStatusOf, totalOf } from '../../report/runs/results.js'
import {
  causeSections,
  countsSection,
  type Depth,
  FULL,
  reasonsOf,
  resultData,
  testCasesOf,
  withOutcome,
} from '../../report/runs/views.js'
import { comparedIn, counted } from '../../report/wording.js'
import { MAX_FAILURES_IN_A_ROW } from './player.js'
import type { Replayed } from './replay-file.js'

const MAX_HOSTS_SHOWN = 10

const ADVICE: Partial<Record<Reason, string>> = {
  'unsafe-method': 'Not a GET or HEAD, or may hide a write. If an API only reads, give it mode: read in --config',
  off: 'Switched off in --config, or not declared there and named like an action, such as /logout',
  action: 'Its URL names an action. If the API only reads, give it mode: read in --config',
  'replay-wrote': 'An earlier request of its API tried to write on the candidate. Give it mode: off in --config',
  paused: '--config says paused: true',
  'no-response': 'The file has no answer to it. GoReplay needs --input-raw-track-response',
  'no-body': 'The export left the body out, or cut it short',
  'other-host': 'Meant for another host',
  stream: 'A WebSocket, a tunnel or an event stream',
  'not-modified': "A 304 that depends on legacy's validators. Record with the browser's cache off",
  'too-large': 'Past a limit of size or depth',
  'masked-request': 'Its path, query or body is masked, so it cannot be sent. Exempt that value when recording',
  'masked-value': 'A rule or a tolerance cannot be tried on a masked value. Exempt it when recording, or waive it',
  'other-secret': 'Masked with a secret that is not set here',
  'no-credentials': 'The candidate refused a request whose credentials are masked',
  unreachable: 'The connection to the candidate failed or broke. Check --candidate',
  timeout: 'No whole answer within --timeout',
  backoff: `Not sent, since ${MAX_FAILURES_IN_A_ROW} requests in a row had no answer`,
}

/** A replay, with what it was of. */
export interface ReplayRun extends Replayed {
  file: string
  candidate: string
  seconds: number
}

/** What keeps a run from passing though nothing differed. */
export function problemsOf({ apis, broken }: Replayed): string[] {
  const total = totalOf(apis)
  const problems: string[] = []
  const damage = broken.find(({ endsFile }) => endsFile)
  if (damage) problems.push(`Reading stopped at ${damage.position}: ${damage.broken}.`)
  const locked = reasonsOf(apis).find(({ reason }) => reason === 'other-secret')
  if (locked) {
    problems.push(
      `The masked values of ${counted(locked.count, 'exchange')} could not be compared. ` +
        'Set UNDERSTUDY_SECRET to the secret that the recording was made with.',
    )
  }
  if (comparedIn(total) + total.error === 0) problems.push('Nothing was compared.')
  return problems
}

function notesOf({ hosts, otherHosts, missedHeaders }: Replayed): string[] {
  const notes: string[] = []
  if (otherHosts.size > 0) {
    const others = [...otherHosts].sort((a, b) => b[1] - a[1]).map(([host, count]) => `${host} (${count})`)
    const rest = others.length > MAX_HOSTS_SHOWN ? ` and ${others.length - MAX_HOSTS_SHOWN} more` : ''
    notes.push(
      `Only requests to ${hosts?.join(', ')} were replayed, not those to ${others.slice(0, MAX_HOSTS_SHOWN).join(', ')}${rest}. ` +
        "Choose with --recorded-host, or give it '*' for all.",
    )
  }
  if (missedHeaders.length > 0) {
    notes.push(
      `Some requests that failed were sent without their masked headers: ${missedHeaders.join(', ')}. To supply one, ` +
        'put this in --config and set the variable: defaults: { candidate: { headers: { NAME: { env: CANDIDATE_NAME } } } }',
    )
  }
  return notes
}

export function replayDocument(run: ReplayRun, depth: Depth): Document {
  const { apis, broken, brokenCount } = run
  const sections: Section[] = [...causeSections(apis, depth), countsSection(apis)]
  const rows = reasonsOf(apis).map(({ verdict, reason, count }) => {
    return [verdict, code(reason), count, ADVICE[reason as Reason] ?? '']
  })
  if (rows.length > 0) {
    sections.push({
      title: 'Not compared, or not decided',
      blocks: [{ type: 'table', columns: ['Verdict', 'Reason', 'Count', 'Why'], rows }],
    })
  }
  if (brokenCount > 0) {
    const shown = broken.slice(0, depth.causes).map(({ position, broken: why }) => [position, why])
    const title = `${counted(brokenCount, 'broken record')} skipped${shown.length < brokenCount ? `; the first ${shown.length}` : ''}`
    sections.push({ title, blocks: [{ type: 'table', columns: ['Position', 'Why'], rows: shown }] })
  }
  const problems = problemsOf(run)
  const status = exitStatusOf(apis, problems)
  const total = totalOf(apis)
  const requests = Object.values(total).reduce((sum, count) => sum + count)
  const summary =
    `Compared ${comparedIn(total).toLocaleString('en')} of ${counted(requests, 'request')} in ${run.seconds.toFixed(1)} s: ` +
    `${counted(total.mismatch, 'mismatch', 'mismatches')}, ${counted(total.error, 'error')}.`
  const blocks: Block[] = [
    paragraph(summary, status ? 'bad' : 'good'),
    ...[...problems, ...notesOf(run)].map((text) => paragraph(text, 'warn')),
  ]
  const outcome = { title: ['Passed', 'Failed', 'Not proven'][status] as string, blocks }
  return withOutcome(`Replay of ${run.file} to ${run.candidate}`, sections, outcome, depth)
}

export function replayJson(run: ReplayRun): string {
  const { file, candidate, apis, broken, brokenCount, otherHosts } = run
  const data = {
    file,
    candidate,
    ...resultData(apis),
    brokenCount,
    broken: broken.map(({ position, broken: reason }) => ({ position, reason })),
    otherHosts: Object.fromEntries(otherHosts),
    problems: problemsOf(run),
    notes: notesOf(run),
  }
  return `${JSON.stringify(data, null, 2)}\n`
}

export function replayJunit(run: ReplayRun): string {
  const { file, apis, broken, brokenCount, seconds } = run
  const cases = testCasesOf(apis, (api) => renderText({ title: api.name, sections: causeSections([api], FULL) }))
  const problems = problemsOf(run)
  const detail = broken.map(({ position, broken: why }) => `${position}: ${why}`).join('\n')
  const ofFile: TestCase = problems.length
    ? { name: 'the file', outcome: 'error', message: problems.join(' '), detail }
    : { name: 'the file', outcome: 'skipped', message: `${counted(brokenCount, 'broken record')}`, detail }
  return renderJunit({
    name: `replay ${file}`,
    seconds,
    cases: problems.length || brokenCount ? [...cases, ofFile] : cases,
  })
}
