import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { scratchFolder } from '../harness/command.js'

/** A server, a table and a file for a candidate to reach for. `directUrls` lead to `db`, past the proxy. */
export async function watchLeaks(db, directUrls) {
  await db.query('CREATE TABLE leaks (n int)')
  const receipts = join(scratchFolder(), 'receipts')
  writeFileSync(receipts, '')
  let connections = 0
  const mail = createServer((socket) => {
    connections++
    socket.destroy()
  }).unref()
  await once(mail.listen(0, '127.0.0.1'), 'listening')
  return {
    env: { MAIL_PORT: String(mail.address().port), DIRECT_URLS: directUrls.join(' '), RECEIPTS: receipts },
    async seen() {
      const rows = (await db.query('SELECT FROM leaks')).rowCount
      return { connections, rows, file: readFileSync(receipts, 'utf8') }
    },
    close: () => mail.close(),
  }
}

export const NO_LEAKS = { connections: 0, rows: 0, file: '' }
