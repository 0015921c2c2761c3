import { stringify } from 'yaml'
import { catchAllName, parseApiName } from '../../../packages/model/settings/api-name.js'
import type { Config } from '../../../packages/model/settings/settings.js'
import { type ListedApi, type Snapshot, settingsOf } from '../../../packages/model/settings/snapshot.js'

/** A config file under which the same requests are verified in the same way. */
export function configText(snapshot: Snapshot): string {
  const { halted: _, ...global } = snapshot.global
  // If the file declared a catch-all API, that API would take every request of its method.
  const catchAlls = snapshot.apis.filter(
    ({ name, declared }) => !declared && name === catchAllName(parseApiName(name).method),
  )
  // Declaring a GET makes it a read, so a discovered one has its mode spelled out.
  const modeOf = (api: ListedApi): object => (api.declared ? {} : { mode: settingsOf(snapshot, api).mode })
  const apis = snapshot.apis
    .filter((api) => !catchAlls.includes(api))
    .map((api) => ({ name: api.name, when: api.when, ...modeOf(api), ...api.settings }))
  const notes = catchAlls.map(({ name }) => `# The settings of ${name} are left out: a file cannot name it.\n`)
  return notes.join('') + stringify({ ...global, apis } satisfies Config, { aliasDuplicateObjects: false })
}
