import { resolve } from 'node:path'
import { paragraph } from '../../../packages/report/document.js'
import { withOutcome } from '../../../packages/report/runs/views.js'
import { counted } from '../../../packages/report/wording.js'
import { type Repaired, repair } from '../../../packages/suite/gate/repair.js'
import { inEnvironment } from '../../../packages/suite/scenarios/environment.js'
import { checkCases, checkData, checkSections } from '../../../packages/suite/scenarios/evidence.js'
import { prepareResultFiles } from '../files/results.js'
import { chooseScenarios, readSuite, scratchFolder } from '../files/suite.js'
import { count, duration, optional, required, text } from '../flags/flags.js'
import { archiveFlags, suiteFlags, suiteFolder } from '../flags/suite.js'
import { checkAndArchive, defineSuiteCommand } from '../output/suite.js'

const ENDINGS: Record<Repaired['outcome'], string> = {
  passed: 'The candidate passes the suite.',
  'limit reached': 'The candidate still fails. Run it again, or allow more with --rounds.',
  stalled: 'A round left the same faults as an earlier one.',
  tampered: 'The suite was changed. Undo this:',
}

const SUMMARY = 'check, hand the faults to your command as tasks, and check again'
const FLAGS = {
  run: required('COMMAND', 'what changes the candidate; it finds its tasks in the file $UNDERSTUDY_TASKS', text),
  build: optional('COMMAND', 'your build and tests, which run before each check and must pass', text),
  rounds: required('N', 'the most times that the command runs', count(1, 100), '3'),
  commandTimeout: required('DURATION', 'how long either command may take', duration, '1h'),
  ...suiteFlags,
  ...archiveFlags,
}

export default defineSuiteCommand('repair', SUMMARY, FLAGS, async (flags, signal) => {
  const suite = readSuite(suiteFolder(flags.suite))
  const scenarios = chooseScenarios(suite, [])
  prepareResultFiles([flags.junit, flags.html], [])
  const folder = resolve(scratchFolder(suite.folder, 'repair', new Date().toISOString().replace(/\W/g, '')))
  const { checks, ...repaired } = await inEnvironment(suite, { ...flags, signal }, (environment) =>
    repair(suite, {
      ...flags,
      command: flags.run,
      timeoutMs: flags.commandTimeout,
      read: readSuite,
      check: () => checkAndArchive(environment, scenarios, flags.archive),
      folder,
      // So that the tasks' `understudy check` runs as this one does.
      env: { ...process.env, UNDERSTUDY_POSTGRES: flags.postgres, UNDERSTUDY_REDIS: flags.redis },
      signal,
      say: (line) => console.error(line),
    }),
  )
  const { outcome, rounds, tampering } = repaired
  process.exitCode = outcome === 'passed' ? 0 : 1
  const lines = [ENDINGS[outcome], ...tampering, `The record is in ${folder}`]
  const ending = {
    title: `Repair ended: ${outcome}, after ${counted(rounds, 'round')}`,
    blocks: lines.map((line) => paragraph(line)),
  }
  return {
    document: (depth) => withOutcome(`Repair of ${suite.folder}`, checkSections(checks, depth), ending, depth),
    data: () => ({ ...repaired, record: folder, ...checkData(checks) }),
    cases: () => [
      ...checkCases(checks),
      {
        name: 'the repair',
        outcome: outcome === 'passed' ? 'passed' : 'failure',
        message: ending.title,
        detail: lines.join('\n'),
      },
    ],
  }
})
