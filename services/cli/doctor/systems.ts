import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { buildConnector } from 'undici'
import { mayBeOneInstance } from '../../../packages/gateway/cutover/same-instance.js'
import { proxyControl } from '../../../packages/gateway/writes/proxy-control.js'
import { headerValue } from '../../../packages/model/traffic/headers.js'
import { bareHost, type Origin } from '../../../packages/model/traffic/origin.js'
import { ISOLATED_HEADER, ISOLATED_PATH } from '../../../packages/rehearsal/protocol/isolated.js'
import { readRehearsalReply } from '../../../packages/rehearsal/protocol/reply.js'
import { rehearsalRequest } from '../../../packages/rehearsal/protocol/request.js'
import { type Answer, createClient, type OutgoingRequest } from '../../../packages/replay/client.js'
import { deriveKeys, type Keys } from '../../../packages/secret/keys.js'
import { type Check, type CheckResult, fault, ok, skew, warning } from './check.js'

const NOTHING = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
const SAME_SECRET = 'the UNDERSTUDY_SECRET that the gateway has; serve keeps its own in the file "secret" of --data'

export interface ProbeOptions {
  legacy?: Origin
  keys?: Keys
  timeoutMs: number
}

/** Opens a connection, with its TLS handshake, and sends nothing on it. */
export function connectionCheck(name: string, flag: string, system: Origin, legacy?: Origin): Check {
  return {
    name,
    fix: `Start it, or correct ${flag}. For a private certificate authority, set NODE_EXTRA_CA_CERTS.`,
    async run() {
      const { protocol } = new URL(system.origin)
      await new Promise((resolve, reject) => {
        const address = { ...system, protocol, hostname: bareHost(system.hostname) }
        buildConnector({})(address, (error, socket) => (error ? reject(error) : resolve(socket.destroy())))
      })
      return [
        isDeepStrictEqual(system, legacy)
          ? fault('It is legacy itself, which always matches', `Correct ${flag}.`)
          : ok(`${system.origin} takes connections`),
      ]
    },
  }
}

/** Sends a rehearsal that expired long ago. The library refuses it, in words that tell whether it could open it. */
export function libraryCheck(candidate: Origin, flag: string, { legacy, keys, timeoutMs }: ProbeOptions): Check {
  return {
    name: 'library',
    fix: `Start the candidate, or correct ${flag}.`,
    async run() {
      if (await mayBeLegacy(candidate, legacy)) return [notAsked(flag)]
      const used = keys ?? deriveKeys(randomUUID())
      const { id, headers, ...command } = rehearsalRequest(used, NOTHING, { budgetMs: -Date.now() })
      const [answer, clock] = await ask(candidate, { ...command, headers: Object.entries(headers).flat() }, timeoutMs)
      const reply = readRehearsalReply(used, id, answer)
      const reason = reply.outcome === 'refused' && reply.reason
      if (reason === 'expired') return [ok('The candidate has it, with this secret'), clock]
      if (reason === 'wrong-secret')
        return [fault('The candidate has it, with another secret', `Start the candidate with ${SAME_SECRET}.`), clock]
      return [
        fault(
          `The candidate does not have it: POST ${command.path} got a ${answer.status}`,
          'Serve the app as http.createServer(verifier.wrap(app)), or register verifier.plugin first, and let that path through any proxy. In another language, use --rehearsal-url.',
        ),
      ]
    },
  }
}

/** Asks the rehearsal-only instance what a gateway asks it before each write. */
export function isolationCheck(instance: Origin, { legacy, timeoutMs }: ProbeOptions): Check {
  const fix = 'Start it with understudy isolate. If you have contained it yourself, give --rehearsal-contained.'
  return {
    name: 'instance',
    fix,
    async run() {
      if (await mayBeLegacy(instance, legacy)) return [notAsked('--rehearsal-url')]
      const [{ headers }] = await ask(instance, { ...NOTHING, path: ISOLATED_PATH }, timeoutMs)
      const isIsolated = headerValue(headers, ISOLATED_HEADER) !== undefined
      return [
        isIsolated ? ok('It runs under understudy isolate') : fault('It is not isolated, so it gets no writes', fix),
      ]
    },
  }
}

/** Tests the proxy and its secret by releasing a turn that nobody holds, which has no effect. */
export function dbProxyCheck(proxy: Origin, { legacy, keys, timeoutMs }: ProbeOptions): Check {
  const fix = 'Start understudy isolate or db-proxy, or correct --db-proxy.'
  return {
    name: 'db-proxy',
    fix,
    async run() {
      if (await mayBeLegacy(proxy, legacy)) return [notAsked('--db-proxy')]
      const [, clock] = await ask(proxy, { ...NOTHING, path: '/healthz' }, timeoutMs)
      const control = proxyControl(proxy, keys ?? deriveKeys(randomUUID()), timeoutMs)
      const [answer] = await control.send('release', { turn: randomUUID() }).finally(control.close)
      if (answer.outcome !== 'undelivered') return [ok(`${proxy.host} takes commands under this secret`), clock]
      return [fault(answer.detail, answer.reason === 'wrong-secret' ? `Start it with ${SAME_SECRET}.` : fix), clock]
    },
  }
}

async function mayBeLegacy(system: Origin, legacy: Origin | undefined): Promise<boolean> {
  return legacy !== undefined && mayBeOneInstance(system, legacy)
}

function notAsked(flag: string): CheckResult {
  return warning(
    `Not asked, because ${flag} may be the same server as --legacy`,
    'If they are two systems, run this again without --legacy.',
  )
}

/** Gives the answer, and a result if its `Date` is off. */
async function ask(
  system: Origin,
  request: OutgoingRequest,
  timeoutMs: number,
): Promise<[Answer, CheckResult | false]> {
  const client = createClient(system, timeoutMs)
  const askedAt = Date.now()
  const answer = await client.ask(request).finally(client.close)
  if (typeof answer === 'string') throw new Error(`${system.origin} gave no answer (${answer})`)
  // The header counts whole seconds.
  return [answer, skew('fault', Date.parse(headerValue(answer.headers, 'date') ?? ''), askedAt, 1000)]
}
