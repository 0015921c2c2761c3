import { Command } from 'commander'
import { openSharedDatabase, type SharedDatabase } from '../../../packages/journal/shared-database.js'
import type { JournalStatus } from '../../../packages/journal/state.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { defineCommand, required } from '../flags/flags.js'
import { DATABASE_HELP, databaseUrl } from '../flags/writes.js'

const INSTALL = "put the journal on every table that lacks it, and repair it; run it as the tables' owner"
const STATUS = 'say what the journal covers; exits with 1 unless it works and covers every table'
const FLAGS = { database: required('URL', DATABASE_HELP, databaseUrl) }

export default new Command('journal')
  .description("show both systems' complete row changes to the write verifier")
  .addCommand(action('install', INSTALL, (database) => database.installJournal().then(describe)))
  .addCommand(action('status', STATUS, (database) => database.journalStatus().then(describe)))
  .addCommand(action('remove', 'take the journal away', remove))

function action(name: string, summary: string, act: (database: SharedDatabase) => Promise<string>): Command {
  return defineCommand(name, summary, FLAGS, async (flags) => {
    const database = openSharedDatabase(flags.database)
    try {
      console.log(await act(database))
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException
      throw error instanceof UsageError ? error : new UsageError(`--database: ${message || code}`)
    } finally {
      await database.close()
    }
  })
}

async function remove(database: SharedDatabase): Promise<string> {
  return (await database.removeJournal()) ? 'The journal is removed.' : 'There was no journal.'
}

function describe({ installed, fault, risk, covered, uncovered, logging, entries }: JournalStatus): string {
  if (!installed || fault || uncovered.length > 0) process.exitCode = 1
  if (!installed) return 'There is no journal, so a write is at best partial. Run: understudy journal install'
  if (fault) return `The journal does not work, so no write is a match: ${fault}.\nRun: understudy journal install`
  const advice = risk ? `\nRun "understudy journal install" again: ${risk}.` : ''
  const state = `It is ${logging ? 'logging' : 'idle'}, and holds ${entries} entries.${advice}`
  if (uncovered.length === 0) return `The journal covers all ${covered} tables. ${state}`
  const lines = uncovered.map((table) => `  ${table}`).join('\n')
  return `The journal covers ${covered} tables. ${state}\nNo write is a match until "understudy journal install" covers these:\n${lines}`
}
