import type { WriteSign } from '../../model/verdicts/write-signs.js'
import { SWITCH_OFF_AUTHOR } from '../access/audit.js'
import type { Sql } from '../sql.js'
import { changeSettings } from './change.js'
import { overrideApi } from './settings.js'

/** Sets the mode of an API to `off`, because a replay of it was seen to write. */
export function switchOff(sql: Sql, { id, name }: { id: string; name: string }, sign: WriteSign): Promise<void> {
  return changeSettings(sql, SWITCH_OFF_AUTHOR, async () => {
    // Its first verdict may not have been recorded yet.
    await sql('insert into apis (id, name) values ($1, $2) on conflict do nothing', [id, name])
    await overrideApi(sql, id, { mode: 'off' })
    await sql('update apis set write_sign = $2 where id = $1', [id, sign])
  })
}
