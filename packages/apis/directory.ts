import { apiId, catchAllName, pathSegments } from '../model/settings/api-name.js'
import { persistedIdIn } from '../model/settings/operation-label.js'
import type { ApiSettings, GlobalSettings } from '../model/settings/settings.js'
import { type ListedApi, modeOf, operationLabelOf, type Snapshot, settingsOf } from '../model/settings/snapshot.js'
import { windowTest } from '../model/settings/window.js'
import type { ChunkedObservation } from '../model/traffic/exchange.js'
import type { RefusalCounts } from '../model/traffic/refusals.js'
import { rateLimiter } from '../runtime/rate.js'
import { createDiscovery, type Discovery, SLUG_PARAMETER } from './discovery.js'
import { offRoutes } from './off-routes.js'
import { createOperationDiscovery, type OperationDiscovery } from './operations/discovery.js'
import { createRouter, NEEDS_BODY, type RequestHead, routed } from './router.js'

/** An API with its settings in force. */
export interface Api {
  id: string
  name: string
  declared: boolean
  settings: ApiSettings
  /** Whether sending it twice does no harm. A GET whose mode is `off` may be one that changes data. */
  isRead: boolean
  /** The ids of the persisted GraphQL documents that only read: those listed, and the one that its `when` or its label names. */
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
  operations: OperationDiscovery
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
  /** The API of a request that legacy has answered. The whole `answer` can show that a route serves GraphQL. */
  settle(request: RequestHead, status: number, route?: string, answer?: ChunkedObservation): Api
}

/** Indexes the APIs of a snapshot. The APIs that `previous` has discovered are carried over. */
export function createDirectory(snapshot: Snapshot, previous?: Directory): Directory {
  const discovery = previous?.discovery ?? createDiscovery()
  const operations = previous?.operations ?? createOperationDiscovery()
  const listed = new Map(snapshot.apis.map((api) => [api.id, api]))
  const route = createRouter(routed(snapshot.apis))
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
    const ownId = when ? String(when.equals) : persistedIdIn(operationLabelOf(entry))
    return {
      id,
      name: entry.name,
      declared,
      isRead,
      isDeclaredRead: declared && entry.settings.mode === 'read',
      persistedQueries: new Set([...(settings.persistedQueries ?? []), ...(ownId === undefined ? [] : [ownId])]),
      cutoverVersion,
      legacyAnswers,
      settings,
      inWindow,
      underRate: rateLimiter(),
    }
  }

  function resolve(
    request: RequestHead,
    template: string | undefined,
    status?: number,
    answer?: ChunkedObservation,
  ): Api | undefined {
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
    const name = template ? `${request.method} ${template}` : discovered(request.method, segments, status)
    if (name === undefined) return undefined
    const api = named(name)
    // Settings on a route are meant for all of its requests.
    if (listed.has(api.id)) return api
    const labelled =
      status === undefined ? operations.known(name, request) : operations.discover(name, request, status, answer)
    return labelled === name ? api : labelled === undefined ? undefined : named(labelled)
  }

  function discovered(method: string, segments: string[], status: number | undefined): string | undefined {
    return status === undefined ? discovery.known(method, segments) : discovery.discover(method, segments, status)
  }

  return {
    version: snapshot.version,
    global: snapshot.global,
    discovery,
    operations,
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
    settle: (request, status, template, answer) =>
      resolve(request, template, status, answer) ?? named(catchAllName(request.method)),
  }
}
