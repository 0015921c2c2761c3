import { validateHeaderName, validateHeaderValue } from 'node:http'
import { z } from 'zod'
import type { OutboundOptions } from '../../../packages/rehearsal/outbound.js'
import { DEFAULT_PROXY_PORT } from '../../../packages/rehearsal/protocol/proxy-command.js'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import { parseOrExplain, placeOf, UsageError } from '../../../packages/runtime/usage-error.js'
import { startDbProxy } from '../../db-proxy/db-proxy.js'
import { pem } from '../flags/cluster.js'
import { commonFlags, defineCommand, optional, port, required, text, url } from '../flags/flags.js'
import { keysFromEnvironment } from '../flags/secrets.js'
import { DATABASE_HELP } from '../flags/writes.js'
import { runUntilStopped } from '../roles/lifecycle.js'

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

const SUMMARY = 'a PostgreSQL proxy that rehearses a candidate in any language'
const FLAGS = {
  database: required('URL', DATABASE_HELP, url(/^postgres(ql)?:\/\//, 'postgres://user:password@127.0.0.1/ledger')),
  port: required('PORT', 'for SQL, the gateway and outbound HTTP', port, `${DEFAULT_PROXY_PORT}`),
  loginUser: optional('NAME', "what the instance logs in as, instead of --database's user", text),
  tlsCert: optional('FILE', 'a certificate; with it, SQL clients must use TLS', pem),
  tlsKey: optional('FILE', "the certificate's key", pem),
  outboundAllow: optional('HOSTS', 'hosts that the instance may really call, with commas between them', hosts),
  outboundAnswers: optional('JSON', 'canned HTTP answers by host', answers),
  ...commonFlags,
}

export default defineCommand('db-proxy', SUMMARY, FLAGS, async (flags) => {
  const { tlsCert: cert, tlsKey: key } = flags
  if (!cert !== !key) throw new UsageError('--tls-cert and --tls-key go together. Give both.')
  const options = {
    ...flags,
    keys: process.env.UNDERSTUDY_SECRET ? keysFromEnvironment() : undefined,
    login: { user: flags.loginUser, password: process.env.UNDERSTUDY_LOGIN_PASSWORD || undefined },
    tls: cert && key ? { cert, key } : undefined,
    outbound: { allow: flags.outboundAllow, answers: flags.outboundAnswers },
  }
  await runUntilStopped(flags.logLevel, async ({ log, manage }) => {
    const proxy = manage(await startDbProxy({ ...options, log }))
    if (!options.keys) {
      log.warn({}, 'UNDERSTUDY_SECRET is not set, so the proxy is read-only and takes no rehearsals')
    } else if (!flags.loginUser) {
      log.warn({}, 'The instance has a login that can write past the proxy. Give it one of its own with --login-user')
    }
    log.info({ proxy: proxy.url }, 'The database proxy is up')
  })
})
