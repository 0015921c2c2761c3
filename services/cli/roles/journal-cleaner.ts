// A process that reads a database's URL, and clears its journal when the input ends. It prints why if it cannot.
import { text } from 'node:stream/consumers'
import { openSharedDatabase } from '../../../packages/journal/shared-database.js'
import { RETENTION_MS } from '../../../packages/journal/state.js'

// A service manager signals every process at once, and the verifier still reads the journal while it drains.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {})
process.stdout.on('error', () => {})

const database = openSharedDatabase(await text(process.stdin))
setTimeout(() => process.exit(), RETENTION_MS).unref()
await database.clearJournal().catch(({ message, code }) => process.stdout.write(message || code))
await database.close()
