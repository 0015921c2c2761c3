import { randomBytes } from 'node:crypto'
import { setFlagsFromString } from 'node:v8'
import { createDirectory } from '../../../packages/apis/directory.js'
import type { Config } from '../../../packages/model/settings/settings.js'
import { snapshotOf } from '../../../packages/model/settings/snapshot.js'
import { openTraffic } from '../../../packages/recording/file.js'
import { createClient } from '../../../packages/replay/client.js'
import { replayFile } from '../../../packages/replay/file/replay-file.js'
import { problemsOf, replayDocument, replayJson, replayJunit } from '../../../packages/replay/file/report.js'
import { renderHtml } from '../../../packages/report/formats/html.js'
import { renderText } from '../../../packages/report/formats/text.js'
import { exitStatusOf } from '../../../packages/report/runs/results.js'
import { BRIEF, FULL } from '../../../packages/report/runs/views.js'
import { counted } from '../../../packages/report/wording.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { deriveKeys } from '../../../packages/secret/keys.js'
import { readConfig } from '../files/config.js'
import { prepareResultFiles, resultFlags, writeResultFile } from '../files/results.js'
import { defineCommand, optional, replayFlags, text } from '../flags/flags.js'
import { showProgress } from '../output/progress.js'

const SUMMARY = 'play recorded traffic to the candidate, and compare its answers with the recorded ones'
const FLAGS = {
  ...replayFlags,
  config: optional('FILE', 'settings in YAML or JSON', text),
  recordedHost: optional('HOSTS', "whose requests to replay, with commas between, or '*'", hostList),
  ...resultFlags,
}

export default defineCommand('replay', SUMMARY, FLAGS, async (flags, path: string) => {
  const config = flags.config === undefined ? {} : readConfig(flags.config)
  requireCredentials(config)
  const { UNDERSTUDY_SECRET: secret, UNDERSTUDY_OTHER_SECRET: otherSecret } = process.env
  // With no secret, what is shown is masked under a key that nobody keeps.
  const keys = deriveKeys(secret || randomBytes(32).toString('hex'), otherSecret)
  const file = await openTraffic(path)
  prepareResultFiles([flags.junit, flags.html], [path, flags.config])

  // V8 takes records that wait their turn for long-lived, and then spends a tenth of the run on full collections.
  setFlagsFromString('--no-allocation-site-pretenuring')
  const started = performance.now()
  const candidate = createClient(flags.candidate, flags.timeout)
  let records = 0
  const hideProgress = showProgress(process.stderr, () => ({
    share: file.progress(),
    text: counted(records, 'record'),
  }))
  const replayed = await replayFile(file, {
    candidate,
    keys,
    maskKeys: otherSecret ? [keys.mask, deriveKeys(otherSecret).mask] : [keys.mask],
    directory: createDirectory(snapshotOf(config, true)),
    concurrency: flags.concurrency,
    hosts: flags.recordedHost,
    onProgress(count) {
      records = count
    },
  }).finally(() => {
    hideProgress()
    return candidate.close()
  })

  const { origin, basePath } = flags.candidate
  const run = { ...replayed, file: path, candidate: origin + basePath, seconds: (performance.now() - started) / 1000 }
  const problems = problemsOf(run)
  process.exitCode = exitStatusOf(run.apis, problems)
  // Unlike a bare write, this outlives a reader that has gone, such as `head`.
  console.log((flags.json ? replayJson(run) : renderText(replayDocument(run, BRIEF))).trimEnd())
  if (flags.json || !process.stdout.isTTY) for (const problem of problems) console.error(`understudy: ${problem}`)
  if (flags.junit) writeResultFile(flags.junit, replayJunit(run))
  if (flags.html) writeResultFile(flags.html, renderHtml(replayDocument(run, FULL)))
}).argument('<FILE>', 'HAR, GoReplay or JSON Lines, plain, gzipped or zipped')

/** People paste URLs as readily as hosts. */
function hostList(value: string, name: string): string[] {
  const hosts = value.split(',').flatMap((host) => host.trim().replace(/^\w+:\/\/|\/.*/g, '') || [])
  if (hosts.length === 0) throw new UsageError(`${name} must name a host, such as api.example.com`)
  return hosts
}

function requireCredentials({ defaults, apis = [] }: Config): void {
  for (const settings of [
    defaults,
    ...apis.filter(({ mode = 'read', verify }) => mode === 'read' && verify !== false),
  ]) {
    for (const [header, source] of Object.entries(settings?.candidate?.headers ?? {})) {
      if (!source || typeof source === 'string' || /^[\t -~]+$/.test(process.env[source.env] ?? '')) continue
      throw new UsageError(`Set ${source.env} to one line of ASCII: the settings take the header ${header} from it.`)
    }
  }
}
