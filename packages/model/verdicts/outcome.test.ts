import { expect, it } from 'vitest'
import { successOf } from './outcome.js'

const success = (url: string, body = '', status = 200) =>
  successOf({ at: 0, request: { method: 'GET', url, headers: [], body: Buffer.from(body) }, response: { status } })

it('tells requests apart by URL and body, but not by a cache buster', () => {
  expect(new Set([success('/a/1'), success('/a/2'), success('/a/1?x=1'), success('/a/1', '{}')]).size).toBe(4)
  expect(success('/a?_=1798000001&x=1')).toBe(success('/a?_=1798000002&x=1'))
})

it.each([302, 304, 401, 404, 500])('takes no %d for a success', (status) => {
  expect(success('/a', '', status)).toBeUndefined()
})
