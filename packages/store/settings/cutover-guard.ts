import type { Cutover } from '../../model/settings/cutover.js'
import { hasOwnCredentials } from '../../model/settings/settings.js'
import { UsageError } from '../../runtime/usage-error.js'
import type { Change } from '../access/audit.js'
import type { Sql } from '../sql.js'
import { readApis } from '../verdicts/read-apis.js'

/**
 * Follows every change of an API's cutover, whoever made it. A higher share is refused unless the API is ready or a
 * reason overrides that; the entry for the audit log says which.
 */
export async function guardCutover(sql: Sql, id: string, old: Cutover | undefined): Promise<Change[]> {
  await sql('update apis set cutover_version = (select version from settings), rolled_back = null where id = $1', [id])
  const [api] = await readApis(sql, false, id)
  if (!api || api.settings.cutover.share <= (old?.share ?? 0)) return []
  const { name, readiness, settings } = api
  const { share, override } = settings.cutover
  if (hasOwnCredentials(settings.candidate)) {
    throw new UsageError(
      `${name} cannot be cut over while candidate.headers takes a value from a variable: every client would be served with that credential.`,
    )
  }
  const isReady = readiness.state === 'ready'
  if (!isReady && !override) {
    throw new UsageError(
      `${name} is not ready for a higher cutover share. ${readiness.statement} To raise it anyway, give a reason as cutover.override.`,
    )
  }
  const action = isReady ? 'raise cutover' : 'raise cutover by override'
  const after = { share, readiness: readiness.statement, covers: readiness.covers, ...(!isReady && { override }) }
  return [{ action, target: name, apiId: id, before: { share: old?.share ?? 0 }, after }]
}
