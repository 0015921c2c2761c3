import { describe, expect, it } from 'vitest'
import { mayBeDisguisedWrite } from './disguise.js'

const suspect = (method: string, url: string, body = '', headers: string[] = []) =>
  mayBeDisguisedWrite({ method, url, headers, body: Buffer.from(body) })
const graphql = (query: string) => suspect('POST', '/graphql', JSON.stringify({ operationName: 'Balance', query }))

describe('a write in the guise of a read', () => {
  it('is known by a method override', () => {
    expect(suspect('GET', '/orders/1', '', ['X-HTTP-Method-Override', 'DELETE'])).toBe(true)
    expect(suspect('GET', '/orders/1?_method=delete')).toBe(true)
    expect(suspect('POST', '/orders/search?_method=GET', '', ['X-HTTP-Method-Override', 'get'])).toBe(false)
  })

  it('is known by a path that leaves its template', () => {
    for (const url of ['/quotes/../orders', '/quotes/%2E%2e/orders', '/quotes/..;/orders', '/quotes/..%2Forders']) {
      expect(suspect('POST', url), url).toBe(true)
    }
    expect(suspect('POST', '/quotes/a..b?next=%2F../x')).toBe(false)
  })

  it("is known by a GraphQL mutation, whatever the operation's name", () => {
    expect(graphql('mutation Balance { pay(amount: 1) }')).toBe(true)
    expect(graphql('# a comment\n  mutation Balance { pay }')).toBe(true)
    expect(graphql('query Other { a } mutation Balance { pay }')).toBe(true)
    expect(graphql('query Balance { mutations { mutationId } }')).toBe(false)
    expect(suspect('POST', '/search', '{"text":"mutation"}')).toBe(false)
  })
})
