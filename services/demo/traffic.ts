import { randomBytes } from 'node:crypto'
import { Pool } from 'undici'

export const ACCOUNTS = 200
const SYMBOLS = ['ALFA', 'BRVO', 'CHRL', 'DLTA', 'ECHO', 'FXTR']

export interface Traffic {
  /** What the holder of one account does in a visit. Visit `n` is always the same. Gives the number of requests. */
  visit(n: number): Promise<number>
  close(): Promise<void>
}

export function ledgerTraffic(gateway: string): Traffic {
  const pool = new Pool(gateway)
  return {
    async visit(n) {
      const account = (n % ACCOUNTS) + 1
      const calls: [path: string, body?: object][] = [
        [`/accounts/${account}`],
        [`/accounts/${account}/holdings`],
        [`/accounts/${account}/valuation`],
        [`/accounts/${account}/statement`],
        [`/quotes/${SYMBOLS[n % SYMBOLS.length]}?quantity=${1 + ((n * 7) % 997)}`],
        [`/orders/${1 + ((n * 13) % 800)}`],
        ['/instruments/search', { maxPrice: 1000 * (n % 250) }],
      ]
      for (const [path, body] of calls) {
        const headers = {
          authorization: `Bearer demo-session-${account}`,
          traceparent: `00-${randomBytes(16).toString('hex')}-${randomBytes(8).toString('hex')}-01`,
          'accept-encoding': 'gzip',
          ...(body && { 'content-type': 'application/json' }),
        }
        const response = await pool.request({
          method: body ? 'POST' : 'GET',
          path,
          headers,
          body: JSON.stringify(body),
        })
        await response.body.dump()
      }
      return calls.length
    },
    close: () => pool.close(),
  }
}
