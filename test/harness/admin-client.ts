import { setTimeout as sleep } from 'node:timers/promises'
import type { ApiView } from '../../packages/store/verdicts/read-apis.js'
import type { Finding } from '../../packages/store/verdicts/read-findings.js'
import { TOKEN } from './command.js'

export const total = (api: ApiView | undefined) => Object.values(api?.counts ?? {}).reduce((sum, n) => sum + n, 0)

export function adminClient(url: string, token = TOKEN) {
  async function call(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const response = await fetch(`${url}/api${path}`, {
      method,
      headers: {
        ...headers,
        authorization: `Bearer ${token}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
      },
      body: JSON.stringify(body),
    })
    return { status: response.status, body: JSON.parse(await response.text()) }
  }
  async function succeed(method: string, path: string, body?: unknown) {
    const result = await call(method, path, body)
    if (result.status >= 300) throw new Error(`${method} ${path}: ${result.status} ${JSON.stringify(result.body)}`)
    return result.body
  }
  const apis = async (): Promise<ApiView[]> => (await succeed('GET', '/apis')).apis
  const api = async (name: string) => (await apis()).find((each) => each.name === name)
  return {
    call,
    apis,
    api,
    get: (path: string) => succeed('GET', path),
    post: (path: string, body?: object) => succeed('POST', path, body),
    download: async (path: string) =>
      (await fetch(`${url}/api${path}`, { headers: { authorization: `Bearer ${token}` } })).text(),
    declare: (declaration: object): Promise<ApiView> => succeed('POST', '/apis', declaration),
    change: async (name: string, settings: object) => succeed('PATCH', `/apis/${(await api(name))?.id}`, settings),
    changeGlobal: (settings: object) => succeed('PATCH', '/settings', settings),
    async findings(name?: string): Promise<Finding[]> {
      return (await succeed('GET', name ? `/findings?api=${(await api(name))?.id}` : '/findings')).findings
    },
    /** Waits until an API has `verdicts` in all, and gives its counts and reasons without the zeros. */
    async settled(name: string, verdicts: number, timeoutMs = 40_000) {
      const deadline = Date.now() + timeoutMs
      let view = await api(name)
      while (total(view) < verdicts && Date.now() < deadline) {
        await sleep(50)
        view = await api(name)
      }
      return Object.fromEntries(Object.entries({ ...view?.counts, ...view?.reasons }).filter(([, n]) => n !== 0))
    },
  }
}
export type AdminClient = ReturnType<typeof adminClient>
