import { exitStatusOfChecks } from '../../../packages/suite/scenarios/check.js'
import { inEnvironment } from '../../../packages/suite/scenarios/environment.js'
import { checkCases, checkData, checkDocument } from '../../../packages/suite/scenarios/evidence.js'
import { prepareResultFiles } from '../files/results.js'
import { chooseScenarios, readSuite } from '../files/suite.js'
import { archiveFlags, suiteFlags, suiteFolder } from '../flags/suite.js'
import { checkAndArchive, defineSuiteCommand } from '../output/suite.js'

const SUMMARY = "run a suite's scenarios on the candidate, and hold it to their baselines and expectations"
const FLAGS = { ...suiteFlags, ...archiveFlags }

export default defineSuiteCommand('check', SUMMARY, FLAGS, async (flags, signal, wanted) => {
  const suite = readSuite(suiteFolder(flags.suite))
  const scenarios = chooseScenarios(suite, wanted)
  prepareResultFiles([flags.junit, flags.html], [])
  const checks = await inEnvironment(suite, { ...flags, signal }, (environment) =>
    checkAndArchive(environment, scenarios, flags.archive),
  )
  process.exitCode = exitStatusOfChecks(checks)
  return {
    document: (depth) => checkDocument(`Check of ${suite.folder}`, checks, depth),
    data: () => checkData(checks),
    cases: () => checkCases(checks),
  }
}).argument('[SCENARIO...]', 'names, files or folders; all by default')
