import { hash, timingSafeEqual } from 'node:crypto'
import type { FastifyInstance } from 'fastify'
import { z } from 'zod'
import { auditEntrySchema, readAudit } from '../../../packages/store/access/audit.js'
import {
  createToken,
  readTokens,
  revokeToken,
  TOKEN_FORM,
  tokenSchema,
  type User,
  userOf,
  userSchema,
} from '../../../packages/store/access/tokens.js'
import type { Store } from '../../../packages/store/store.js'
import { type AdminApp, described, found, idParams, pageQuery, type RouteContext, refusal } from '../routes.js'

declare module 'fastify' {
  interface FastifyRequest {
    user: User
  }
}

/** Who the audit log names for a change that the config file made. */
export const CONFIG_FILE = 'config file'
const BUILT_IN_USER: User = { name: 'admin', role: 'operator' }

const nameSchema = z
  .string()
  .trim()
  .regex(/^[\p{L}\p{M}\p{N}._@+' -]{1,100}$/u, "must be up to 100 letters, digits, spaces and . _ @ + ' -")
  .refine((name) => ![BUILT_IN_USER.name, CONFIG_FILE].includes(name.toLowerCase()), 'is reserved')

const sessionSchema = userSchema.extend({
  gateway: z.string().optional().describe('Where clients connect, if this process runs the gateway too'),
  canRunAgain: z.boolean().describe('Whether this process knows the candidate'),
})
export type Session = z.infer<typeof sessionSchema>

/** Every route of `scope` needs a token, and all but GET and HEAD an operator's. `firstToken` works without the store. */
export function requireToken(scope: FastifyInstance, store: Store, firstToken: string): void {
  const first = hash('sha256', firstToken, 'buffer')
  scope.decorateRequest('user')
  scope.addHook('onRequest', async (request, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' })
    const given = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? ''
    const user = timingSafeEqual(hash('sha256', given, 'buffer'), first)
      ? BUILT_IN_USER
      : TOKEN_FORM.test(given) && (await store.transaction((sql) => userOf(sql, given)))
    if (!user) {
      reply.header('www-authenticate', 'Bearer')
      throw refusal(401, 'Send a valid token as "Authorization: Bearer TOKEN"')
    }
    if (user.role === 'viewer' && request.method !== 'GET' && request.method !== 'HEAD') {
      throw refusal(403, "This token is a viewer's. A change needs an operator's.")
    }
    request.user = user
  })
}

export function accessRoutes(app: AdminApp, { store, gateway, candidate }: RouteContext): void {
  app.get('/session', described('Whose token this is', { response: { 200: sessionSchema } }), async ({ user }) => ({
    ...user,
    gateway: gateway?.(),
    canRunAgain: candidate !== undefined,
  }))

  app.get(
    '/tokens',
    described('The named tokens', { response: { 200: z.object({ tokens: z.array(tokenSchema) }) } }),
    async () => ({ tokens: await store.transaction(readTokens) }),
  )

  app.post(
    '/tokens',
    described('Make a token. This answer is the only place where it is ever shown', {
      body: z.strictObject({ name: nameSchema, role: userSchema.shape.role }),
      response: { 201: userSchema.extend({ id: z.string(), token: z.string() }) },
    }),
    async ({ body, user }, reply) => {
      const created = await store.transaction((sql) => createToken(sql, user.name, body))
      if (!created) throw refusal(409, `There is a token named ${body.name} already.`)
      return reply.code(201).send({ ...body, ...created })
    },
  )

  app.delete(
    '/tokens/:id',
    described('Revoke a token at once', { params: idParams, response: { 200: userSchema } }),
    async ({ params, user }) =>
      found(await store.transaction((sql) => revokeToken(sql, user.name, params.id)), 'token'),
  )

  app.get(
    '/audit',
    described('Who changed what, the newest first', {
      querystring: pageQuery.extend({ api: idParams.shape.id.optional() }),
      response: { 200: z.object({ total: z.int(), entries: z.array(auditEntrySchema) }) },
    }),
    ({ query }) => store.transaction((sql) => readAudit(sql, query)),
  )
}
