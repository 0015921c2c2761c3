import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { type Condition, gateSuite, isOpen, unmeasured } from '../../../packages/suite/gate/gate.js'
import { gateCases, gateDocument } from '../../../packages/suite/gate/gate-report.js'
import { gateLive } from '../../../packages/suite/gate/live.js'
import type { Checked } from '../../../packages/suite/scenarios/check.js'
import { checkData } from '../../../packages/suite/scenarios/evidence.js'
import { prepareResultFiles } from '../files/results.js'
import { readSuite } from '../files/suite.js'
import { optional, text } from '../flags/flags.js'
import { adminToken } from '../flags/secrets.js'
import { suiteFlags, suiteFolder } from '../flags/suite.js'
import { defineSuiteCommand } from '../output/suite.js'

const SUMMARY = 'answer "may we ship?": behaviour, coverage, and a suite no weaker than at the base'
const FLAGS = {
  ...suiteFlags,
  admin: optional('URL', 'judge the live verdicts of this admin API, instead of running scenarios', parseOrigin),
  candidateBuild: optional('NAME', 'with --admin, the build that the verdicts must be of', text),
  base: optional('REV', 'the git revision to hold the suite against, such as origin/main', text),
  approve: optional('IDS', 'changes to the suite that are accepted, with commas between', (ids) => ids.split(/[\s,]+/)),
  approvedBy: optional('NAME', 'who accepts them', (name) => name.trim()),
}

export default defineSuiteCommand('gate', SUMMARY, FLAGS, async (flags, signal) => {
  if (flags.approve && !flags.approvedBy)
    throw new UsageError('--approve needs --approved-by NAME, which the report then shows.')
  const approval = flags.approve && { ids: flags.approve, by: flags.approvedBy as string }
  const options = { ...flags, approval, read: readSuite, signal }
  prepareResultFiles([flags.junit, flags.html], [])
  let conditions: Condition[]
  let checks: Checked[] = []
  try {
    const suite = readSuite(suiteFolder(flags.suite))
    const { admin, candidateBuild: build } = flags
    if (admin) conditions = await gateLive(suite, { ...options, admin, token: adminToken(), build })
    else ({ conditions, checks } = await gateSuite(suite, options))
  } catch (error) {
    if (!(error instanceof UsageError)) throw error
    conditions = [unmeasured('behaviour', flags.admin ? 'live verdicts' : 'the suite', error.message)]
  }
  process.exitCode = isOpen(conditions) ? 0 : 1
  return {
    document: (depth) => gateDocument('Gate', conditions, checks, depth),
    data: () => ({ open: isOpen(conditions), conditions, ...checkData(checks) }),
    cases: () => gateCases(conditions),
  }
})
