import { describe, expect, it } from 'vitest'
import { parseOrigin } from '../model/traffic/origin.js'
import { addressedTo, rehearsalOf } from './request.js'

const candidate = parseOrigin('http://new:3000', '')
const requestWith = (headers: object) => ({
  url: '/',
  headers: Object.entries({ host: 'shop.example', ...headers }).flat(),
})
const asObject = (list) =>
  Object.fromEntries(list.flatMap((name, i) => (i % 2 ? [] : [[name.toLowerCase(), list[i + 1]]])))
const sent = (headers: object, settings = {}, to = candidate) =>
  asObject(addressedTo(requestWith(headers), settings, to).headers)

describe('a same-origin request stays one for the candidate', () => {
  it.each(['http://shop.example', 'https://shop.example', 'HTTP://Shop.Example:80'])('from %s', (origin) => {
    expect(sent({ origin, referer: `${origin}/cart?$1` })).toEqual({
      origin: 'http://new:3000',
      referer: 'http://new:3000/cart?$1',
    })
  })

  it('in a rehearsal', () => {
    const { headers } = rehearsalOf(requestWith({ origin: 'http://shop.example' }), {}, candidate)
    expect(asObject(headers)).toEqual({ host: 'new:3000', origin: 'http://new:3000' })
  })

  it('behind a proxy that ends TLS', () => {
    expect(
      sent({
        origin: 'https://shop.example',
        'x-forwarded-proto': 'https',
        'x-forwarded-host': 'shop.example:443',
        'x-forwarded-for': '203.0.113.7',
        forwarded: 'for=203.0.113.7;host=shop.example;proto=https, host=edge',
      }),
    ).toEqual({
      origin: 'https://new:3000',
      'x-forwarded-proto': 'https',
      'x-forwarded-host': 'new:3000',
      'x-forwarded-port': '3000',
      'x-forwarded-for': '203.0.113.7',
      forwarded: 'for=203.0.113.7;host="new:3000";proto=https, host=edge',
    })
  })

  it('over TLS, and under a Host that the settings give', () => {
    const headers = { origin: 'http://shop.example', 'x-forwarded-proto': 'http', 'x-forwarded-port': '80' }
    expect(sent(headers, { headers: { host: 'vhost' } }, parseOrigin('https://10.0.0.1', ''))).toEqual({
      host: 'vhost',
      origin: 'https://vhost',
      'x-forwarded-proto': 'https',
      'x-forwarded-port': '443',
    })
  })
})

describe('the headers stay as they are', () => {
  it.each([
    { origin: 'http://evil.example', referer: 'http://evil.example/shop.example' },
    { origin: 'http://shop.example.evil.example', referer: 'http://shop.example@evil.example/' },
    { origin: 'http://shop.example:8080' },
    { origin: 'null' },
    { origin: 'http://shop.example', 'x-forwarded-proto': 'https' },
    { origin: 'https://www.example', 'x-forwarded-host': 'www.example' },
    { 'x-forwarded-host': 'shop.example', 'x-forwarded-proto': 'https' },
  ])('for %o', (headers) => {
    expect(sent(headers)).toEqual(headers)
  })

  it('if the settings give the candidate its public name', () => {
    const origin = 'https://shop.example'
    expect(sent({ origin }, { keepHost: true })).toEqual({ host: 'shop.example', origin })
    const headers = { 'x-forwarded-host': 'shop.example' }
    expect(sent({ origin }, { headers })).toEqual({ origin, ...headers })
  })
})

it("an Origin that is the candidate's own, and so foreign to legacy, stays foreign", () => {
  expect(sent({ origin: 'http://new:3000' })).toEqual({ origin: 'http://cross-site.invalid' })
})
