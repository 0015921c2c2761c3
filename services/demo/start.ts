// Starts one side of the ledger for a scenario: `node start.js legacy` or `node start.js candidate`.
import pg from 'pg'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
const address = { host: '127.0.0.1', port: Number(process.env.PORT) }
if (process.argv[2] === 'legacy') (await import('./legacy.js')).legacyLedger(pool).listen(address)
else await (await import('./candidate.js')).candidateLedger(pool).listen(address)
