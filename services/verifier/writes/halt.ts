import type { Api } from '../../../packages/apis/directory.js'
import type { Log } from '../../../packages/runtime/log.js'
import { HALT_AUTHOR } from '../../../packages/store/access/audit.js'
import { changeSettings } from '../../../packages/store/settings/change.js'
import type { Relay } from '../../../packages/store/settings/relay.js'
import { overrideGlobal } from '../../../packages/store/settings/settings.js'
import type { Store } from '../../../packages/store/store.js'
import { storeChange } from '../store-change.js'

/** Puts the halt into the settings, where every gateway and the console see it. It tries until it has, or `givenUp`. */
export async function haltRehearsals(
  { store, relay, log }: { store: Store; relay: Relay; log: Log },
  api: Api,
  givenUp: () => boolean,
): Promise<void> {
  log.error(
    { api: api.id },
    'The candidate committed during a rehearsal, so that write may have happened twice. All rehearsals are halted. ' +
      'Mend the candidate, then resume in the console or with PATCH /api/settings {"halted": null}',
  )
  const halted = { at: new Date().toISOString(), apiId: api.id }
  await storeChange(
    { store, relay },
    (sql) => changeSettings(sql, HALT_AUTHOR, () => overrideGlobal(sql, { halted })),
    givenUp,
  )
}
