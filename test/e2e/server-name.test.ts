import { connect } from 'node:net'
import { join } from 'node:path'
import { createServer } from 'node:tls'
import { expect, it, onTestFinished } from 'vitest'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { listen } from '../../packages/http/listen.js'
import { redisTls } from '../../packages/runtime/redis-tls.js'
import { ROOT, run, SECRET } from '../harness/command.js'
import { selfSignedCertificate } from '../servers/certificate.js'
import { describeWith } from '../servers/describe-with.js'
import { freshRedis } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import { project } from '../suite/project.js'

const certificate = selfSignedCertificate()

/** Ends TLS as a hosted service does, and notes the server name of each connection. Without a `port` it hangs up. */
async function tlsFront(port?: number) {
  const names = new Set<unknown>()
  const server = createServer(certificate, (socket) => {
    names.add(socket.servername)
    if (!port) return void socket.destroy()
    const behind = connect(port, '127.0.0.1').on('error', () => socket.destroy())
    socket.on('error', () => behind.destroy())
    socket.pipe(behind).pipe(socket)
  })
  onTestFinished(() => void server.close())
  return { names, address: `localhost:${new URL(await listen(server, { host: '127.0.0.1', port: 0 }, 'port')).port}` }
}

describeWith(['redis'], 'over rediss://', () => {
  it('broadcasts, jobs, the clock and suites all send the server name', async () => {
    const redis = await freshRedis()
    const { names, address } = await tlsFront(Number(new URL(redis.url).port))
    const scenario = { steps: [{ request: 'GET /' }] }
    const { folder } = project({
      'ca.pem': certificate.cert,
      'suite.yaml': { legacy: { start: 'true' }, candidate: { start: 'true' } },
      'scenarios/a.yaml': scenario,
    })
    const url = `rediss://${address}`
    const script = `
      const load = (path) => import('${join(ROOT, 'dist/packages')}/' + path)
      const options = ${JSON.stringify({ ...redis, url })}
      const keys = (await load('secret/keys.js')).deriveKeys('${SECRET}')
      const coordination = (await load('coordination/redis/coordination.js')).redisCoordination(options, keys, console)
      await coordination.broadcast('topic', { version: 1 })
      await new Promise((resolve) => coordination.watch('topic', resolve))
      await coordination.enqueue('queue', Buffer.from('job'), 0)
      await new Promise((resolve) => coordination.work('queue', { perSecond: 10 }, async () => resolve()))
      await (await load('clock/now.js')).now()
      const suite = (await load('../services/cli/files/suite.js')).readSuite('${folder}')
      await (await load('suite/scenarios/environment.js')).inEnvironment(suite, { redis: options.url }, async () => {})
      process.exit()`
    const env = { NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem'), UNDERSTUDY_CLOCK: '1', UNDERSTUDY_CLOCK_REDIS: url }
    const program = [process.execPath, '--input-type=module', '-e', script]
    expect(await run([], { program, env })).toEqual({ code: 0, stdout: '', stderr: '' })
    expect([...names]).toEqual(['localhost'])
  })
})

it.each([
  ['redis://cache.example', {}],
  ['rediss://user:p%40ss@cache.example.:6380/2', { tls: { servername: 'cache.example' } }],
  ['REDISS://cache.example', { tls: { servername: 'cache.example' } }],
  ['rediss://127.0.0.1:6380', { tls: {} }],
  ['rediss://[::1]:6380', { tls: {} }],
])('the TLS options for %s are %j', (url, options) => {
  expect(redisTls(url)).toEqual(options)
})

it('Kafka over TLS sends the server name', async () => {
  const { names, address } = await tlsFront()
  const publisher = kafkaPublisher({ brokers: [address], tls: { ca: certificate.cert } }, recordingLog())
  onTestFinished(publisher.close)
  await expect(publisher.publish({ key: 'k', value: Buffer.from('a') })).rejects.toThrow()
  expect([...names]).toEqual(['localhost'])
})
