import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { total } from '../harness/admin-client.js'
import { scratchFolder } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'
import { startNginx } from '../servers/index.js'

function write(root: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), content)
  }
}

describeWith(['nginx'], 'serve in front of nginx', () => {
  it('finds exactly the files that differ, and still shows them after it is killed', { timeout: 120_000 }, async () => {
    const [before, after] = [scratchFolder(), scratchFolder()]
    const files = {
      'index.html': '<h1>Rates</h1>\n<p>3.5%</p>\n',
      'data/rates.json': '{"usd":1350.25,"eur":1470}',
      'data/banks.json': '{"a":1,"b":[1,2]}',
      'data/feed.xml': '<feed><item id="1">a</item></feed>',
      'logo.png': Buffer.alloc(300_000, 7),
      'terms.txt': 'Terms\n'.repeat(5000),
      ...Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`docs/page-${n}.txt`, `Page ${n}\n`])),
    }
    write(before, files)
    cpSync(before, after, { recursive: true })
    write(after, {
      'index.html': '<h1>Rates</h1>\n<p>3.6%</p>\n',
      'data/rates.json': '{"usd":1350.26,"eur":1470}',
      'data/banks.json': '{ "b": [1, 2], "a": 1 }',
      'logo.png': Buffer.alloc(300_000, 7).fill(8, 1234, 1235),
    })
    rmSync(join(after, 'docs/page-7.txt'))
    const servers = await Promise.all([
      startNginx({ root: before }),
      startNginx({ root: after, server: 'gzip on; gzip_types *;' }),
    ])
    onTestFinished(() => Promise.all(servers.map((server) => server.close())))
    const systems = { legacy: servers[0].url, candidate: servers[1].url }

    let serve = await startServe(systems)
    const paths = [...Object.keys(files), 'data', 'absent.txt']
    for (const path of paths) await (await fetch(`${serve.proxy}/${path}`, { redirect: 'manual' })).arrayBuffer()
    await expect.poll(async () => (await serve.api.apis()).reduce((sum, api) => sum + total(api), 0)).toBe(paths.length)
    const found = async () => (await serve.api.findings()).map(({ api }) => api).sort()
    const changed = ['GET /data/rates.json', 'GET /docs/page-7.txt', 'GET /index.html', 'GET /logo.png']
    expect(await found()).toEqual(changed)

    await serve.stop('SIGKILL')
    serve = await startServe({ ...systems, data: serve.data })
    expect(await found()).toEqual(changed)
  })
})
