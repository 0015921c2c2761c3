import { DATABASE_URL } from '../../packages/journal/index.js'
import { optional, url } from './flags.js'

export const DATABASE_HELP = 'the database that legacy and the candidate share'
export const databaseUrl = url(DATABASE_URL, 'postgres://user:password@127.0.0.1/ledger')
export const databaseFlags = { database: optional('URL', `${DATABASE_HELP}, to verify writes`, databaseUrl) }
