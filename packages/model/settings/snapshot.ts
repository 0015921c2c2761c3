import type { RefusalCounts } from '../traffic/refusals.js'
import { actionAmong } from './actions.js'
import { apiId, isSafeMethod, parseApiName } from './api-name.js'
import { isOperationLabel, isQueryLabel } from './operation-label.js'
import type { ApiSettings, Config, Declaration, GlobalSettings, Mode, When } from './settings.js'

export const SETTINGS_TOPIC = 'settings'

/** All settings at one moment: what is broadcast to gateways and verifiers. */
export interface Snapshot {
  /** Grows with every change. */
  version: number
  global: GlobalSettings
  /** Whether a GET, a HEAD or a GraphQL query that nobody declared is a read, as in `serve`, or off. */
  verifyDiscovered: boolean
  apis: ListedApi[]
}

export interface ListedApi {
  id: string
  name: string
  when?: When
  /** A declared template claims every path that fits it; a discovered one only the paths that fold into it. */
  declared: boolean
  /** The version of the settings in which its cutover was last changed. */
  cutoverVersion?: number
  /** If it is cut over: how often legacy refused its requests. */
  legacyAnswers?: RefusalCounts
  /** Only what was set on this API. */
  settings: Partial<ApiSettings>
}

export function globalSettings(set: Partial<GlobalSettings>): GlobalSettings {
  return {
    paused: false,
    halted: null,
    legacyWriter: {},
    defaults: {},
    build: {},
    rules: [],
    waivers: [],
    masking: { add: [], exempt: [] },
    ...set,
  }
}

/** The word for which a discovered GET or HEAD is off, such as `logout`, until an operator says what it is. */
export function actionOf({ name, declared, settings }: Omit<ListedApi, 'id'>): string | undefined {
  if (declared || settings.mode || settings.verify) return undefined
  const { method, segments } = parseApiName(name)
  return isSafeMethod(method) ? actionAmong(segments) : undefined
}

/** What an API is, whether or not it is verified. */
export function modeOf(api: Omit<ListedApi, 'id'>): Mode {
  const { name, settings } = api
  if (settings.mode) return settings.mode
  const operation = operationLabelOf(api)
  const reads = operation === undefined ? isSafeMethod(name.slice(0, name.indexOf(' '))) : isQueryLabel(operation)
  return reads && !actionOf(api) ? 'read' : 'off'
}

/** The label of an API that is one GraphQL, JSON-RPC or SOAP operation. With a `when`, a label is any word. */
export function operationLabelOf({ name, when }: Pick<ListedApi, 'name' | 'when'>): string | undefined {
  if (when || name.indexOf(' ') === name.lastIndexOf(' ')) return undefined
  const { method, label = '' } = parseApiName(name)
  return isOperationLabel(method, label) ? label : undefined
}

/** Whether an API's own settings keep its requests from being replayed. */
export function isOff(api: ListedApi): boolean {
  return modeOf(api) !== 'read' || api.settings.verify === false
}

/** An API's own settings over the defaults. Global rules, waivers and masking apply on top of these. */
export function settingsOf(snapshot: Omit<Snapshot, 'apis' | 'version'>, api: Omit<ListedApi, 'id'>): ApiSettings {
  const { defaults } = snapshot.global
  const isKnown = api.declared || snapshot.verifyDiscovered || api.settings.mode || api.settings.verify
  const mode = isKnown ? modeOf(api) : 'off'
  return {
    mode,
    cutover: { share: 0 },
    ratio: 1,
    sampleBy: null,
    maxPerSecond: 500,
    window: null,
    retry: { attempts: 0, delayMs: 200 },
    candidate: {},
    settleMs: 25,
    success: null,
    rules: [],
    waivers: [],
    masking: { add: [], exempt: [] },
    ...defaults,
    ...api.settings,
    verify: mode !== 'off' && (api.settings.verify ?? defaults.verify ?? true),
  }
}

/** An API's own settings, with what keeps it unverified once it is declared, which makes a GET a read. */
export function settingsToDeclare(snapshot: Omit<Snapshot, 'apis' | 'version'>, api: ListedApi): Partial<ApiSettings> {
  if (actionOf(api)) return { ...api.settings, mode: 'off' }
  return settingsOf(snapshot, api).mode === modeOf(api) ? api.settings : { ...api.settings, verify: false }
}

/**
 * The snapshot as it is broadcast. A gateway of version 0.1 ignores `verify`, and would go on capturing and rehearsing
 * during a rolling upgrade, so an API that is switched off also gets a ratio of 0.
 */
export function forBroadcast(snapshot: Snapshot): Snapshot {
  const { defaults } = snapshot.global
  return {
    ...snapshot,
    global: { ...snapshot.global, defaults: defaults.verify === false ? { ...defaults, ratio: 0 } : defaults },
    apis: snapshot.apis.map((api) => {
      const { verify, ratio } = settingsOf(snapshot, api)
      return { ...api, settings: { ...api.settings, ratio: verify ? ratio : 0 } }
    }),
  }
}

export function listedApi({ name, when, ...settings }: Declaration): ListedApi {
  return { id: apiId(name), name, when, declared: true, settings }
}

/** The settings that a config file gives on its own, with no store behind it. */
export function snapshotOf({ apis = [], ...global }: Config, verifyDiscovered: boolean): Snapshot {
  return { version: 0, global: globalSettings(global), verifyDiscovered, apis: apis.map(listedApi) }
}
