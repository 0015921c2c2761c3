export const NOW = Date.parse('2027-01-02T00:00:00Z')
export const GET = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
export const CONTEXT = {
  request: GET,
  at: NOW,
  legacyHosts: ['old:8080', 'shop.example'],
  candidateHosts: ['new:9090', 'shop.example'],
}

export const typed = (type: string, body: string | Buffer, ...headers: string[]) => ({
  status: 200,
  headers: ['Content-Type', type, ...headers],
  body: Buffer.from(body),
})
export const json = (body: unknown, ...headers: string[]) => typed('application/json', JSON.stringify(body), ...headers)
export const text = (body: string) => typed('text/plain', body)
export const uuid = (n: number) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`
export const jwt = (claims: object, signature = 's'.repeat(43)) =>
  `${[{ alg: 'HS256' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.${signature}`
