// Stands in for a coding agent under `understudy repair`: it reads its tasks, and mends candidate.js where it knows how.
import { readFileSync, writeFileSync } from 'node:fs'

const FIXES: [task: RegExp, wrong: RegExp, right: string][] = [
  [/\.fee$/m, /\/\/ Planted bug: legacy rounds.*\n(.*)Math\.floor/, '$1Math.round'],
  [/\$\.body\.cash$/m, /\/\/ Planted bug: an overdrawn.*\s+(.*)Math\.max\(0, (Number\(account\.cash\))\)/, '$1$2'],
  [
    /\.exchangeRef$/m,
    /\/\/ Planted bug: a double.*\s+return (\{.*)exchangeRef: .*?, (.*\});/,
    `return reply.type('application/json').send(JSON.stringify($1$2).replace('{', '{"exchangeRef":' + exchange_ref + ','));`,
  ],
  [/\.exchangeRef$/m, /('\/orders\/:id', async \(\{ params \})\)/, '$1, reply)'],
  [
    /\.reserved$/m,
    /\/\/ Planted bug: the shares.*\s+(.*)\(\{ body \}\) => (order\('sell', body\))/,
    "$1async ({ body }) => { await pool.query('update holdings set reserved = reserved + $$3 where account_id = $$1 and symbol = $$2', [body.account, body.symbol, body.quantity]); return $2; }",
  ],
  [
    /\$\.rows\.entries/,
    /\/\/ Planted bug: a transfer.*\s+(.*)\[from, to, from\], \[-amount, amount, 0\]/,
    '$1[from, to], [-amount, amount]',
  ],
]

const tasks = readFileSync(process.env.UNDERSTUDY_TASKS ?? '', 'utf8')
const file = new URL('candidate.js', import.meta.url)
let source = readFileSync(file, 'utf8')
for (const [task, wrong, right] of FIXES) if (task.test(tasks)) source = source.replace(wrong, right)
writeFileSync(file, source)
