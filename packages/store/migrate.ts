import { readdir, readFile } from 'node:fs/promises'
import { UsageError } from '../runtime/usage-error.js'
import type { Sql } from './sql.js'

const FOLDER = new URL('migrations/', import.meta.url)

/** Applies the numbered SQL files that the store lacks. Processes that start together run it one at a time. */
export async function migrate(sql: Sql): Promise<void> {
  await sql(`select pg_advisory_xact_lock(hashtext('understudy migrations'))`)
  // `create schema if not exists` needs the right to create one, even if it exists.
  const [schema] = await sql(`select from pg_namespace where nspname = 'understudy'`)
  if (!schema) await sql('create schema understudy')
  await sql('create table if not exists migrations (number int primary key, at timestamptz not null default now())')
  for (const file of await pendingMigrations((await sql('select number from migrations')).length)) {
    await sql(await readFile(new URL(file, FOLDER), 'utf8'))
    await sql('insert into migrations (number) values ($1)', [Number.parseInt(file, 10)])
  }
}

/** The files that a store with `applied` migrations still lacks. */
export async function pendingMigrations(applied: number): Promise<string[]> {
  const files = (await readdir(FOLDER)).sort()
  if (applied <= files.length) return files.slice(applied)
  throw new UsageError('The store was written by a newer Understudy. Upgrade this one, or give it another store.')
}
