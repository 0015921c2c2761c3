import { setTimeout as sleep } from 'node:timers/promises'
import { launch, scratchFolder } from '../harness/command.js'
import { freePort } from '../servers/index.js'
import { USUAL } from './bodies.js'
import { cpuSeconds, findPeer, inRounds, pin, printTable, ratio, spread, wrk } from './measure.js'
import { pathsOf, requestsTo, type Stage, setStage } from './setup.js'

async function startDiffy(jar: string, mongod: string, { legacy, candidate }: Stage) {
  const [mongoPort, proxyPort, httpPort] = [await freePort(), await freePort(), await freePort()]
  const mongo = launch(
    ['--dbpath', scratchFolder(), '--port', `${mongoPort}`, '--bind_ip', '127.0.0.1', '--nounixsocket'],
    { program: [mongod] },
  )
  await mongo.printed(/Waiting for connections/)
  const settings = {
    'spring.autoconfigure.exclude':
      'org.springframework.boot.autoconfigure.mongo.embedded.EmbeddedMongoAutoConfiguration',
    'spring.data.mongodb.uri': `mongodb://127.0.0.1:${mongoPort}/diffy`,
    'server.address': '127.0.0.1',
    'http.port': httpPort,
    'proxy.port': proxyPort,
    candidate: `127.0.0.1:${candidate.port}`,
    'master.primary': `127.0.0.1:${legacy.port}`,
    'master.secondary': `127.0.0.1:${legacy.port}`,
    'logging.level.ai.diffy': 'warn',
  }
  const diffy = launch(['-jar', jar, ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)], {
    program: ['java', '-XX:+UseSerialGC'],
    env: { OTEL_TRACES_EXPORTER: 'none', OTEL_METRICS_EXPORTER: 'none' },
  })
  await diffy.printed(/Tomcat started/)
  await pin(0, diffy.child.pid)
  await pin(1, mongo.child.pid)
  // Its own count takes a scan of its database, so every request that reached the candidate is credited to it.
  const compared = () => requestsTo(candidate)
  return {
    url: `http://127.0.0.1:${proxyPort}`,
    pid: diffy.child.pid,
    compared,
    close: () => Promise.all([diffy.stop('SIGKILL'), mongo.stop('SIGKILL')]),
  }
}

export default async function () {
  const [jar, mongod] = [findPeer('diffy'), findPeer('mongod')]
  if (!jar || !mongod) return console.log("Diffy was not found: name its jar in DIFFY, and MongoDB's server in MONGOD.")
  const stage = await setStage([USUAL])
  const [gateway, verifier, diffy] = await Promise.all([
    stage.cluster.gateway(),
    stage.cluster.verifier(['--max-age', '1h']),
    startDiffy(jar, mongod, stage),
  ])
  await pin(0, gateway.child.pid, verifier.child.pid)

  const perCpuSecond =
    (url: string, compared: () => Promise<number>, ...pids: (number | undefined)[]) =>
    async () => {
      const [before, cpu] = [await compared(), cpuSeconds(...pids)]
      const { requests } = await wrk(url, pathsOf(USUAL), 8)
      for (let waited = 0; (await compared()) - before < requests; waited++) {
        if (waited > 300) throw new Error(`Only ${(await compared()) - before} of ${requests} were compared`)
        await sleep(100)
      }
      return ((await compared()) - before) / (cpuSeconds(...pids) - cpu)
    }
  const theirs = perCpuSecond(diffy.url, diffy.compared, diffy.pid)
  // Java takes longer to warm up.
  for (let n = 0; n < 4; n++) await theirs()
  const [us = [], them = []] = await inRounds([
    perCpuSecond(gateway.proxy, () => stage.counted('match'), gateway.child.pid, verifier.child.pid),
    theirs,
  ])
  printTable(
    ['2 kB JSON, equal', 'Gateway and verifier', 'Diffy', 'Ratio'],
    [['Exchanges a CPU second', spread(us), spread(them), ratio(us, them)]],
  )
  await diffy.close()
  await stage.close()
}
