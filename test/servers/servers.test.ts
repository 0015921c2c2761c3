import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import pg from 'pg'
import { expect, it, onTestFinished } from 'vitest'
import { describeWith } from './describe-with.js'
import { freshDatabase, startNginx, startPostgres, startRedis } from './index.js'

async function query(url, sql) {
  const client = new pg.Client(url)
  await client.connect()
  return (await client.query(sql).finally(() => client.end())).rows
}

function listens(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy())
}

describeWith(['postgres'], 'the test PostgreSQL', () => {
  it('gives each caller a database of its own', async () => {
    await query(await freshDatabase(), 'CREATE TABLE mine ()')
    expect(await query(await freshDatabase(), `SELECT to_regclass('mine') AS found`)).toEqual([{ found: null }])
  })

  it('freezes open sessions too, and keeps its data through a kill', async () => {
    const server = await startPostgres()
    onTestFinished(server.close)
    const client = new pg.Client({ connectionString: server.url, query_timeout: 2000 }).on('error', () => {})
    await client.connect()
    await client.query('CREATE TABLE kept AS SELECT 1 AS n')
    server.freeze()
    await expect(client.query('SELECT 1')).rejects.toThrow('timeout')
    await server.kill()
    expect(await listens(server.port)).toBe(false)
    await server.restart()
    expect(await query(server.url, 'TABLE kept')).toEqual([{ n: 1 }])
  })
})

describeWith(['redis'], 'a test server', () => {
  it('leaves nothing behind when closed while frozen', async () => {
    const server = await startRedis()
    server.freeze()
    await server.close()
    expect([await listens(server.port), existsSync(server.folder)]).toEqual([false, false])
  })

  it('ends, even frozen, when the process that started it is killed', async () => {
    const script = `
      const server = await (await import('${new URL('redis.ts', import.meta.url)}')).startRedis()
      server.freeze()
      console.log(JSON.stringify(server))
      process.kill(process.pid, 'SIGKILL')`
    const owner = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script])
    const { port, folder } = JSON.parse(String(await once(owner.stdout, 'data')))
    await expect.poll(() => listens(port)).toBe(false)
    await expect.poll(() => existsSync(folder)).toBe(false)
  })
})

describeWith(['nginx'], 'the test nginx', () => {
  it('serves a folder', async () => {
    const server = await startNginx({ root: import.meta.dirname })
    onTestFinished(server.close)
    expect(await (await fetch(`${server.url}/pom.xml`)).text()).toContain('kafka_2.13')
  })
})
