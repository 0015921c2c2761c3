import { hash, randomBytes } from 'node:crypto'
import { z } from 'zod'
import { newId } from '../settings/revision.js'
import type { Sql } from '../sql.js'
import { audit } from './audit.js'

export const userSchema = z.object({ name: z.string(), role: z.enum(['viewer', 'operator']) })
export type User = z.infer<typeof userSchema>

export const tokenSchema = userSchema.extend({ id: z.string(), createdAt: z.iso.datetime(), createdBy: z.string() })
export type Token = z.infer<typeof tokenSchema>

/** Lets secret scanners know a token, and spares the store a look-up of anything else. */
export const TOKEN_FORM = /^uds_[\da-f]{64}$/

/** The named tokens, without their secrets. */
export function readTokens(sql: Sql): Promise<Token[]> {
  return sql('select id, name, role, created_at as "createdAt", created_by as "createdBy" from tokens order by name')
}

/** Gives the secret, of which only a hash is kept, or undefined if the name is taken. */
export async function createToken(
  sql: Sql,
  by: string,
  user: User,
): Promise<{ id: string; token: string } | undefined> {
  const id = newId()
  // 256 random bits cannot be guessed, so a slow hash would add nothing.
  const token = `uds_${randomBytes(32).toString('hex')}`
  const created = await sql(
    'insert into tokens (id, name, role, hash, created_by) values ($1, $2, $3, $4, $5) on conflict do nothing returning id',
    [id, user.name, user.role, hash('sha256', token), by],
  )
  if (created.length === 0) return undefined
  await audit(sql, by, [{ action: 'create token', target: user.name, after: { role: user.role } }])
  return { id, token }
}

/** Deletes a token. Gives its user, or undefined if there is no such token. */
export async function revokeToken(sql: Sql, by: string, id: string): Promise<User | undefined> {
  const [user] = await sql<User>('delete from tokens where id = $1 returning name, role', [id])
  if (user) await audit(sql, by, [{ action: 'revoke token', target: user.name, before: { role: user.role } }])
  return user
}

/** The user whom a token names, or undefined if it is unknown or revoked. */
export async function userOf(sql: Sql, token: string): Promise<User | undefined> {
  return (await sql<User>('select name, role from tokens where hash = $1', [hash('sha256', token)]))[0]
}
