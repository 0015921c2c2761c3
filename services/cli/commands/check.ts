import { Command } from 'commander'
import { exitStatusOfChecks } from '../../../packages/suite/scenarios/check.js'
import { checkCases, checkData, checkDocument } from '../../../packages/suite/scenarios/evidence.js'
import { inWorkshop } from '../../../packages/suite/scenarios/workshop.js'
import { addFlags } from '../flags.js'
import { prepareResultFiles, resultFlags } from '../result-files.js'
import { checkAndArchive, interruptible, present } from '../suite-command.js'
import { chooseScenarios, readSuite } from '../suite-files.js'
import { archiveFlags, suiteFlags, suiteFolder } from '../suite-flags.js'

export default function checkCommand(): Command {
  const command = new Command('check')
    .description("run a suite's scenarios on the candidate, and hold it to their baselines and expectations")
    .argument('[SCENARIO...]', 'names, files or folders; all by default')
  const parse = addFlags(command, { ...suiteFlags, ...archiveFlags, ...resultFlags })
  return command.action((wanted: string[]) =>
    interruptible(async (signal) => {
      const flags = parse()
      const suite = readSuite(suiteFolder(flags.suite))
      const scenarios = chooseScenarios(suite, wanted)
      prepareResultFiles([flags.junit, flags.html], [])
      const checks = await inWorkshop(suite, { ...flags, signal }, (workshop) =>
        checkAndArchive(workshop, scenarios, flags.archive),
      )
      process.exitCode = exitStatusOfChecks(checks)
      present(flags, {
        document: (depth) => checkDocument(`Check of ${suite.folder}`, checks, depth),
        data: () => checkData(checks),
        cases: () => checkCases(checks),
      })
    }),
  )
}
