import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { run, scratchFolder } from '../harness/command.js'
import { writeConfig } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'

const serve = ['serve', '--legacy', 'http://127.0.0.1:1', '--candidate', 'http://127.0.0.1:2']
const admin = ['admin', '--store', 'postgres://127.0.0.1:1/a', '--redis', 'redis://127.0.0.1:1']
const gateway = ['gateway', '--legacy', 'http://127.0.0.1:1', '--redis', 'redis://127.0.0.1:1']

describe('bad usage exits with 2, one message, and nothing written', () => {
  it.concurrent.each([
    [['serve'], {}, '--legacy URL is required: the system in service. Or set UNDERSTUDY_LEGACY.'],
    [['serve', '--legacy', 'localhost:3000'], {}, '--legacy must be a URL that starts with http://'],
    [[...serve, '--port', 'eighty'], {}, '--port must be a number'],
    [serve, { UNDERSTUDY_TIMEOUT: '10' }, '--timeout must be a number with a unit'],
    [[...serve, '--config', 'absent.yaml'], {}, 'Cannot read absent.yaml (ENOENT)'],
    [
      [...serve, '--config', writeConfig({ apis: [{ name: 'GET /a', ratio: -1 }] })],
      {},
      ':5: apis[0].ratio must be a share from 0 to 1',
    ],
    [serve, { UNDERSTUDY_SECRET: 'short' }, 'UNDERSTUDY_SECRET must be set to at least 16 characters'],
    [admin, { UNDERSTUDY_ADMIN_TOKEN: undefined }, 'UNDERSTUDY_ADMIN_TOKEN must be set'],
    [[...gateway, '--kafka', 'kafka://a'], {}, '--kafka must be host:port pairs'],
    [[...gateway, '--kafka', '127.0.0.1:1', '--kafka-sasl', 'PLAIN'], {}, '--kafka-password go together'],
    [[...serve, '--colour'], {}, "unknown option '--colour'"],
  ])('%j', async (args, env, message) => {
    const cwd = scratchFolder()
    const { code, stdout, stderr } = await run(args, { env, cwd })
    expect(stderr).toContain(message)
    expect([code, stdout, stderr.trim().split('\n').length, existsSync(join(cwd, '.understudy'))]).toEqual([
      2,
      '',
      1,
      false,
    ])
  })

  it('as does a port that is taken', async () => {
    const other = await startSystem()
    const { port } = new URL(other.url)
    const { code, stderr } = await run([...gateway, '--kafka', '127.0.0.1:1', '--port', port, '--log-level', 'silent'])
    other.close()
    expect([code, stderr]).toEqual([2, `understudy: Port ${port} is in use. Choose another with --port.\n`])
  })
})
