import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freshDatabase } from '../../../test/servers/index.js'
import { apiId } from '../../model/settings/api-name.js'
import { configSchema } from '../../model/settings/settings.js'
import { openStore } from '../store.js'
import { readApis } from '../verdicts/read-apis.js'
import { applyConfig, overrideApi, overrideGlobal, readGlobal } from './settings.js'

const name = 'GET /a'
const id = apiId(name)

/** Rules, waivers and masking, each with one entry for each letter. */
function policy(letters: string) {
  const places = [...letters].map((letter) => `$.body.${letter}`)
  return {
    rules: places.map((at) => ({ at, as: 'timestamp', within: '5s' })),
    waivers: places.map((at) => ({ at, reason: 'Retired', by: 'team' })),
    masking: { add: places, exempt: places.map((at) => `${at}.id`) },
  }
}

describeWith(['postgres'], 'rules, waivers and masking from the file and from the console', () => {
  let store: ReturnType<typeof openStore>
  beforeAll(async () => {
    store = openStore({ url: await freshDatabase() })
  })
  beforeEach(() =>
    store.transaction((sql) => sql(`truncate apis cascade; update settings set from_file = '{}', overrides = '{}'`)),
  )
  afterAll(() => store.close())

  const scopes = {
    'one API': {
      config: (settings) => ({ apis: [{ name, ...settings }] }),
      override: (sql, settings) => overrideApi(sql, id, settings),
      read: (sql) => readApis(sql, true, id).then(([{ settings, overridden }]) => ({ ...settings, overridden })),
    },
    'all APIs': {
      config: (settings) => settings,
      override: overrideGlobal,
      read: (sql) => readGlobal(sql).then(({ global, overridden }) => ({ ...global, overridden })),
    },
  }

  describe.each(Object.keys(scopes))('of %s', (scope) => {
    const { config, override, read } = scopes[scope]
    const inFile = (settings) => store.transaction((sql) => applyConfig(sql, configSchema.parse(config(settings))))
    const inConsole = (settings) => store.transaction((sql) => override(sql, settings))
    const inForce = () => store.transaction(read)

    it('both stay, until the side that added one removes it', async () => {
      await inFile(policy('a'))
      await inConsole(policy('ax'))
      await inFile(policy('ab'))
      expect(await inForce()).toMatchObject(policy('abx'))
      await inFile(policy('b'))
      expect(await inForce()).toMatchObject(policy('bx'))
      await inFile({})
      expect(await inForce()).toMatchObject(policy('x'))
      await inConsole(policy(''))
      await inFile(policy('c'))
      expect(await inForce()).toMatchObject({ ...policy('c'), overridden: [] })
    })

    it("keep out an entry of the file's that the console removed", async () => {
      await inFile(policy('ab'))
      await inConsole(policy('b'))
      await inFile(policy('abc'))
      expect(await inForce()).toMatchObject(policy('bc'))
    })

    it('are listed once, and belong to the file, when it comes to hold them all', async () => {
      await inFile(policy('a'))
      await inConsole(policy('ax'))
      await inFile(policy('xa'))
      expect(await inForce()).toMatchObject({ ...policy('xa'), overridden: [] })
      await inFile(policy('a'))
      expect(await inForce()).toMatchObject(policy('a'))
    })

    it('refuse a file that would take them past the limit together', async () => {
      await inFile({})
      await inConsole(policy('x'))
      const rules = Array.from({ length: 1000 }, (_, n) => ({ at: `$.body.f${n}`, as: 'uuid' }))
      await expect(inFile({ rules })).rejects.toThrow('rules would hold 1001 entries')
      expect(await inForce()).toMatchObject(policy('x'))
    })
  })
})
