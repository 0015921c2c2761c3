import { validateHeaderName, validateHeaderValue } from 'node:http'
import { z } from 'zod'
import type { OutboundOptions } from '../../../packages/rehearsal/outbound.js'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import { parseOrExplain, placeOf, UsageError } from '../../../packages/runtime/usage-error.js'
import type { DbProxyOptions } from '../../db-proxy/db-proxy.js'
import { pem } from './cluster.js'
import { optional, required, text, url, type Values } from './flags.js'
import { keysFromEnvironment } from './secrets.js'
import { DATABASE_HELP } from './writes.js'

export const NO_SECRET = 'UNDERSTUDY_SECRET is not set, so the proxy is read-only and takes no rehearsals'

const HOST = /^(\*\.)?[^\s/*,]+$/
const HOST_FORMS = 'name, name:port or *.name'

const answersSchema = z.record(
  z.string().regex(HOST),
  z.strictObject({
    status: z.int().min(200).max(599).optional(),
    headers: z.record(z.string(), z.string()).refine(areHeaders, 'must be valid HTTP headers').optional(),
    body: z.unknown().optional(),
  }),
  { error: ({ code }) => (code === 'invalid_key' ? `must be a host: ${HOST_FORMS}` : undefined) },
)

function areHeaders(headers: Record<string, string>): boolean {
  try {
    for (const [name, value] of Object.entries(headers)) {
      validateHeaderName(name)
      validateHeaderValue(name, value)
    }
    return true
  } catch {
    return false
  }
}

function hosts(list: string, name: string): string[] {
  const all = list.split(',').map((host) => host.trim())
  if (all.every((host) => HOST.test(host))) return all
  throw new UsageError(`${name} must be hosts with commas between them, each as ${HOST_FORMS}`)
}

function answers(json: string, name: string): OutboundOptions['answers'] {
  const parsed: unknown = unlessThrown(() => JSON.parse(json.trim()))
  if (parsed === undefined)
    throw new UsageError(`${name} must be JSON such as {"pay.example":{"status":201,"body":{"ok":true}}}`)
  return parseOrExplain(answersSchema, parsed, (path) => `${name} ${placeOf(path)}`.trim())
}

export const dbProxyFlags = {
  database: required('URL', DATABASE_HELP, url(/^postgres(ql)?:\/\//, 'postgres://user:password@127.0.0.1/ledger')),
  loginUser: optional('NAME', "what the instance logs in as, instead of --database's user", text),
  tlsCert: optional('FILE', 'a certificate; with it, SQL clients must use TLS', pem),
  tlsKey: optional('FILE', "the certificate's key", pem),
  outboundAllow: optional('HOSTS', 'hosts that the instance may really call, with commas between them', hosts),
  outboundAnswers: optional('JSON', 'canned HTTP answers by host', answers),
}

/** The proxy's options that come from these flags and from the environment. */
export function dbProxyOptions(
  flags: Values<typeof dbProxyFlags>,
): Pick<DbProxyOptions, 'database' | 'keys' | 'login' | 'tls' | 'outbound'> {
  const { database, tlsCert: cert, tlsKey: key } = flags
  if (!cert !== !key) throw new UsageError('--tls-cert and --tls-key go together. Give both.')
  return {
    database,
    keys: process.env.UNDERSTUDY_SECRET ? keysFromEnvironment() : undefined,
    login: { user: flags.loginUser, password: process.env.UNDERSTUDY_LOGIN_PASSWORD || undefined },
    tls: cert && key ? { cert, key } : undefined,
    outbound: { allow: flags.outboundAllow, answers: flags.outboundAnswers },
  }
}
