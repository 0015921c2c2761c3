import type { Rollback } from '../../model/settings/cutover.js'
import { ROLLBACK_AUTHOR } from '../access/audit.js'
import { lockForWriting, type Sql } from '../sql.js'
import { type ApiView, readApis } from '../verdicts/read-apis.js'
import { changeSettings } from './change.js'
import { overrideApi } from './settings.js'

/** Stores a rollback as a cutover share of 0. Gives the API as it was, or undefined if its cutover has changed since. */
export async function rollBack(
  sql: Sql,
  { apiId, cutoverVersion, cause, detail }: Rollback,
): Promise<ApiView | undefined> {
  await lockForWriting(sql)
  const [unchanged] = await sql('select from apis where id = $1 and cutover_version = $2', [apiId, cutoverVersion])
  const [api] = unchanged ? await readApis(sql, false, apiId) : []
  if (!api) return undefined
  const { share } = api.settings.cutover
  await changeSettings(sql, `${ROLLBACK_AUTHOR} ${cause}`, () => overrideApi(sql, apiId, { cutover: { share: 0 } }))
  await sql('update apis set rolled_back = $2 where id = $1', [apiId, { at: new Date(), cause, detail, share }])
  return api
}
