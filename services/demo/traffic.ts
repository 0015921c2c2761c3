import { randomBytes } from 'node:crypto'
import { Pool } from 'undici'

export const ACCOUNTS = 200
const TRADERS = 20
const SYMBOLS = ['ALFA', 'BRVO', 'CHRL', 'DLTA', 'ECHO', 'FXTR']

/** Each gives the number of requests that it made, which are always the same for one `n`. */
export interface Traffic {
  /** The holder of one account looks around. */
  visit(n: number): Promise<number>
  /** A trader pays in, buys, sells and transfers. */
  trade(n: number): Promise<number>
  close(): Promise<void>
}

/** The demo's clients, which send their requests to `gateway`. */
export function ledgerTraffic(gateway: string): Traffic {
  const pool = new Pool(gateway)

  async function send(account: number, calls: [path: string, body?: object][]): Promise<number> {
    for (const [path, body] of calls) {
      const headers = {
        authorization: `Bearer demo-session-${account}`,
        traceparent: `00-${randomBytes(16).toString('hex')}-${randomBytes(8).toString('hex')}-01`,
        'accept-encoding': 'gzip',
        ...(body && { 'content-type': 'application/json' }),
      }
      const response = await pool.request({ method: body ? 'POST' : 'GET', path, headers, body: JSON.stringify(body) })
      await response.body.dump()
    }
    return calls.length
  }

  return {
    visit(n) {
      const account = (n % ACCOUNTS) + 1
      return send(account, [
        [`/accounts/${account}`],
        [`/accounts/${account}/holdings`],
        [`/accounts/${account}/valuation`],
        [`/accounts/${account}/statement`],
        [`/quotes/${SYMBOLS[n % SYMBOLS.length]}?quantity=${1 + ((n * 7) % 997)}`],
        [`/orders/${1 + ((n * 13) % 800)}`],
        ['/instruments/search', { maxPrice: 1000 * (n % 250) }],
      ])
    },
    trade(n) {
      const trader = (turn: number): number => ACCOUNTS + 1 + (turn % TRADERS)
      const account = trader(n)
      // The ledger gives an account the instruments that pass this test.
      const held = SYMBOLS.find((symbol) => (account + symbol.charCodeAt(0)) % 3 > 0)
      return send(account, [
        ['/deposits', { account, amount: 10_000 * (n + 1) }],
        ['/orders/buy', { account, symbol: SYMBOLS[n % SYMBOLS.length], quantity: 3 + ((n * 11) % 90) }],
        ['/orders/sell', { account, symbol: held, quantity: 1 + (n % 5) }],
        ['/transfers', { from: account, to: trader(n + 1), amount: 500 * (n + 1) }],
      ])
    },
    close: () => pool.close(),
  }
}
