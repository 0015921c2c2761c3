import { Command } from 'commander'
import { openSharedDatabase, type SharedDatabase } from '../../../packages/journal/shared-database.js'
import type { JournalStatus } from '../../../packages/journal/state.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { addFlags, required } from '../flags/flags.js'
import { DATABASE_HELP, databaseUrl } from '../flags/writes.js'

const ACTIONS: Record<string, [description: string, act: (database: SharedDatabase) => Promise<string>]> = {
  install: [
    "put the journal on every table that lacks it; run it as the tables' owner",
    async (database) => describe(await database.installJournal()),
  ],
  status: [
    'say what the journal covers; exits with 1 unless that is every table',
    async (database) => describe(await database.journalStatus()),
  ],
  remove: [
    'take the journal away',
    async (database) => ((await database.removeJournal()) ? 'The journal is removed.' : 'There was no journal.'),
  ],
}

export default function journalCommand(): Command {
  const journal = new Command('journal').description("show both systems' complete row changes to the write verifier")
  for (const [name, [description, act]] of Object.entries(ACTIONS)) {
    const command = journal.command(name).description(description)
    const parse = addFlags(command, { database: required('URL', DATABASE_HELP, databaseUrl) })
    command.action(async () => {
      const database = openSharedDatabase(parse().database)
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
  return journal
}

function describe({ installed, covered, uncovered, logging, entries }: JournalStatus): string {
  if (!installed || uncovered.length > 0) process.exitCode = 1
  if (!installed) return 'There is no journal, so a write is at best partial. Run: understudy journal install'
  const state = `It is ${logging ? 'logging' : 'idle'}, and holds ${entries} entries.`
  if (uncovered.length === 0) return `The journal covers all ${covered} tables. ${state}`
  const lines = uncovered.map((table) => `  ${table}`).join('\n')
  return `The journal covers ${covered} tables. ${state}\nNo write is a match until "understudy journal install" covers these:\n${lines}`
}
