import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { openSharedDatabase, type SharedDatabase } from '../../../packages/journal/shared-database.js'
import { withDeadline } from '../../../packages/runtime/deadline.js'
import { causeOf } from '../../../packages/runtime/log.js'
import type { Lifecycle } from './lifecycle.js'

const CLEANER = fileURLToPath(new URL('journal-cleaner.js', import.meta.url))
const CLEAR_MS = 5000

/**
 * Opens the shared database for a verifier, and has the journal cleared when this process ends. A process of its own
 * does that once its input closes, so it also happens after SIGKILL or a crash.
 */
export function openVerifiedDatabase({ log, manage }: Lifecycle, url: string): SharedDatabase {
  const database = manage(openSharedDatabase(url))
  const cleaner = spawn(process.execPath, [CLEANER], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'pipe', 'ignore'],
  })
  // On the command line, the password would show in the list of processes.
  cleaner.stdin.on('error', () => {}).write(url)
  const cleared = Promise.all([text(cleaner.stdout), once(cleaner, 'exit')]).then(
    ([failure, [code]]) => ({ failure, ran: code === 0 }),
    () => ({ failure: '', ran: false }),
  )

  async function clear(): Promise<void> {
    cleaner.stdin.end()
    const { failure, ran } = await cleared
    if (failure) throw new Error(failure)
    if (!ran) await database.clearJournal()
  }

  manage({
    close: () =>
      withDeadline(CLEAR_MS, 'The shared database', clear()).catch((error) =>
        log.warn({ cause: causeOf(error) }, 'The journal may still hold row values'),
      ),
  })
  return database
}
