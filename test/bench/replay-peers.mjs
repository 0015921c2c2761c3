// `serve BODY` answers every request with BODY. `loop URL COUNT BODY` is the least that a replayer must do.
import { createServer } from 'node:http'
import { Pool } from 'undici'

const [role, ...args] = process.argv.slice(2)
const body = Buffer.from(args.at(-1))

if (role === 'serve') {
  const headers = { 'Content-Type': 'application/json', 'Content-Length': body.length }
  const server = createServer((_, res) => res.writeHead(200, headers).end(body))
  server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
} else {
  const pool = new Pool(args[0])
  let left = Number(args[1])
  const loop = async () => {
    while (left-- > 0) {
      const answer = await pool.request({ method: 'GET', path: `/accounts/${left}` })
      if (!body.equals(await answer.body.bytes())) throw new Error('The bodies differ')
    }
  }
  await Promise.all(Array.from({ length: 64 }, loop))
  await pool.close()
}
