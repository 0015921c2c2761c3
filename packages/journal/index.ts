export { installJournal, type JournalStatus, journalStatus, pruneJournal, removeJournal } from './postgres/install.js'
export { type LegacyWrites, readLegacyWrites, wroteLate } from './postgres/legacy.js'
export { DATABASE_URL, openSharedDatabase, type SharedDatabase } from './shared-database.js'
export { LATE_MS, type LegacyWindow, type Writer } from './writers.js'
