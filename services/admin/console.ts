import { fileURLToPath } from 'node:url'
import files from '@fastify/static'
import type { FastifyInstance } from 'fastify'

const ROOT = fileURLToPath(new URL('../../admin-ui/', import.meta.url))
const VIEWS = [
  '/',
  '/apis/*',
  '/causes',
  '/causes/*',
  '/findings/*',
  '/reports',
  '/reports/*',
  '/settings',
  '/access',
  '/audit',
  '/reasons',
]

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; worker-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
}

/** The built console. It holds no data, so it needs no token. */
export async function consoleFiles(scope: FastifyInstance): Promise<void> {
  scope.addHook('onRequest', async (_, reply) => void reply.headers(HEADERS))
  // An asset's name holds the hash of its content.
  await scope.register(files, { root: `${ROOT}assets`, prefix: '/assets/', immutable: true, maxAge: '365d' })
  for (const view of VIEWS) {
    scope.get(view, (_, reply) => reply.sendFile('index.html', ROOT, { immutable: false, maxAge: 0 }))
  }
}
