import { apiId, catchAllName, pathSegments } from '../model/settings/api-name.js'
import type { ApiSettings, GlobalSettings } from '../model/settings/settings.js'
import { type ListedApi, modeOf, type Snapshot, settingsOf } from '../model/settings/snapshot.js'
import { windowTest } from '../model/settings/window.js'
import type { RefusalCounts } from '../model/traffic/refusals.js'
import { rateLimiter } from '../runtime/rate.js'
import { createDiscovery, type Discovery, SLUG_PARAMETER } from './discovery.js'
import { offRoutes } from './off-routes.js'
import { createRouter, NEEDS_BODY, type RequestHead } from './router.js'

/** An API with its settings in force. */
export interface Api {
  id: string
  name: string
  declared: boolean
  settings: ApiSettings
  /** Whether sending it twice does no harm. A GET whose mode is `off` may be one that changes data. */
  isRead: boolean
  /** The ids of the persisted GraphQL documents that only read: those listed, and the one that its `when` names. */
  persistedQueries: ReadonlySet<string>
  /** An operator has declared it with `mode: read`, which holds for every path that fits it. */
  isDeclaredRead: boolean
  cutoverVersion: number
  /** From the store, if the API is cut over. */
  legacyAnswers?: RefusalCounts
  inWindow(at: number): boolean
  underRate(now: number, perSecond: number): boolean
}

/** The APIs under one snapshot of the settings. */
export interface Directory {
  version: number
  global: GlobalSettings
  discovery: Discovery
  /** Whether any API in the mode `write` is verified. */
  verifiesWrites: boolean
  /** The `cutoverVersion` of each API that has a share on the candidate, by id. */
  cutovers: Map<string, number>
  named(name: string): Api
  /**
   * The API of a request, or undefined if only its body or legacy's answer can tell. `route` is the template under
   * which the host application serves it, if that is known.
   */
  find(request: RequestHead, route?: string): Api | undefined
  /** Whether it is the body that tells a request's API. */
  needsBody(request: RequestHead): boolean
  /** Whether a request that counts under `api` may, on some server, reach a route that is off. */
  mayReachOffRoute(api: Api, request: RequestHead): boolean
  /** The API of a request that legacy has answered. */
  settle(request: RequestHead, status: number, route?: string): Api
}

/** Indexes the APIs of a snapshot. The APIs that `previous` has discovered are carried over. */
export function createDirectory(snapshot: Snapshot, previous?: Directory): Directory {
  const discovery = previous?.discovery ?? createDiscovery()
  const listed = new Map(snapshot.apis.map((api) => [api.id, api]))
  const route = createRouter(snapshot.apis.filter((api) => api.declared))
  const byName = new Map<string, Api>()
  const byId = new Map<string, Api>()
  for (const { name, declared, settings } of snapshot.apis) {
    if (!declared) discovery.remember(name, Object.keys(settings).length > 0)
  }

  function named(name: string): Api {
    let api = byName.get(name)
    if (!api) {
      const id = apiId(name)
      api = byId.get(id) ?? activate(id, name)
      // The API stays the same when it starts to take slugs, but its name must say so.
      if (!api.declared && name.includes(SLUG_PARAMETER)) api.name = name
      byId.set(id, api)
      byName.set(name, api)
    }
    return api
  }

  function activate(id: string, name: string): Api {
    const entry: ListedApi = listed.get(id) ?? { id, name, declared: false, settings: {} }
    const settings = settingsOf(snapshot, entry)
    const inWindow = settings.window ? windowTest(settings.window) : (): boolean => true
    const isRead = modeOf(entry) === 'read'
    const { declared, when, cutoverVersion = 0, legacyAnswers } = entry
    return {
      id,
      name: entry.name,
      declared,
      isRead,
      isDeclaredRead: declared && entry.settings.mode === 'read',
      persistedQueries: new Set([...(settings.persistedQueries ?? []), ...(when ? [String(when.equals)] : [])]),
      cutoverVersion,
      legacyAnswers,
      settings,
      inWindow,
      underRate: rateLimiter(),
    }
  }

  function resolve(request: RequestHead, template: string | undefined, status?: number): Api | undefined {
    const segments = pathSegments(request.url)
    const declared = route(request, segments)
    if (declared === NEEDS_BODY) return undefined
    if (declared) return named(declared.name)
    if (request.method === 'HEAD') {
      // Servers answer HEAD by running the GET handler, so a GET that is switched off must cover it.
      const asGet = resolve({ ...request, method: 'GET' }, template)
      const { mode, verify } = (asGet && listed.get(asGet.id)?.settings) ?? {}
      // The switch must not move HEAD requests to the candidate.
      if (mode === 'off' || (verify === false && asGet?.settings.cutover.share === 0)) return asGet
    }
    if (template) return named(`${request.method} ${template}`)
    const name =
      status === undefined
        ? discovery.known(request.method, segments)
        : discovery.discover(request.method, segments, status)
    return name === undefined ? undefined : named(name)
  }

  return {
    version: snapshot.version,
    global: snapshot.global,
    discovery,
    verifiesWrites:
      !snapshot.global.paused &&
      snapshot.apis.some((api) => api.settings.mode === 'write' && settingsOf(snapshot, api).verify),
    cutovers: new Map(
      snapshot.apis.filter(({ settings }) => settings.cutover?.share).map((api) => [api.id, api.cutoverVersion ?? 0]),
    ),
    named,
    mayReachOffRoute: offRoutes(snapshot.apis, discovery),
    needsBody: (request) => route(request, pathSegments(request.url)) === NEEDS_BODY,
    find: (request, template) => resolve(request, template),
    settle: (request, status, template) => resolve(request, template, status) ?? named(catchAllName(request.method)),
  }
}
