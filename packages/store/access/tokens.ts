import { hash, randomBytes } from 'node:crypto'
import { z } from 'zod'
import { newId } from '../settings/revision.js'
import type { Sql } from '../sql.js'
import { audit } from './audit.js'

export const holderSchema = z.object({ name: z.string(), role: z.enum(['viewer', 'operator']) })
export type Holder = z.infer<typeof holderSchema>

export const tokenSchema = holderSchema.extend({ id: z.string(), createdAt: z.iso.datetime(), createdBy: z.string() })
export type Token = z.infer<typeof tokenSchema>

/** Lets secret scanners know a token, and spares the store a look-up of anything else. */
export const TOKEN_FORM = /^uds_[\da-f]{64}$/

export async function readTokens(sql: Sql): Promise<Token[]> {
  const rows = await sql<Omit<Token, 'createdAt'> & { createdAt: Date }>(
    'select id, name, role, created_at as "createdAt", created_by as "createdBy" from tokens order by name',
  )
  return rows.map((row) => ({ ...row, createdAt: row.createdAt.toISOString() }))
}

/** Gives the secret, of which only a hash is kept, or undefined if the name is taken. */
export async function createToken(
  sql: Sql,
  by: string,
  holder: Holder,
): Promise<{ id: string; token: string } | undefined> {
  const id = newId()
  // 256 random bits cannot be guessed, so a slow hash would add nothing.
  const token = `uds_${randomBytes(32).toString('hex')}`
  const created = await sql(
    'insert into tokens (id, name, role, hash, created_by) values ($1, $2, $3, $4, $5) on conflict do nothing returning id',
    [id, holder.name, holder.role, hash('sha256', token), by],
  )
  if (created.length === 0) return undefined
  await audit(sql, by, [{ action: 'create token', target: holder.name, after: { role: holder.role } }])
  return { id, token }
}

export async function revokeToken(sql: Sql, by: string, id: string): Promise<Holder | undefined> {
  const [holder] = await sql<Holder>('delete from tokens where id = $1 returning name, role', [id])
  if (holder) await audit(sql, by, [{ action: 'revoke token', target: holder.name, before: { role: holder.role } }])
  return holder
}

export async function holderOf(sql: Sql, token: string): Promise<Holder | undefined> {
  return (await sql<Holder>('select name, role from tokens where hash = $1', [hash('sha256', token)]))[0]
}
