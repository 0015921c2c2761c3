import { expect, it } from 'vitest'
import { createDirectory } from '../../apis/directory.js'
import { snapshotOf } from '../../model/settings/snapshot.js'
import { parseOrigin } from '../../model/traffic/origin.js'
import { recentReads } from './recent-reads.js'

function listedAfter(url: string, headers: string[] = [], config = {}): string[] {
  const directory = createDirectory(snapshotOf(config, true))
  const request = { method: 'GET', url, headers, body: Buffer.alloc(0) }
  const reads = recentReads()
  reads.note(directory.settle(request, 200), { request, response: { status: 200 } })
  return reads.list(directory, parseOrigin('http://127.0.0.1:1')).map((read) => read.url)
}

it('lists a plain read', () => {
  expect(listedAfter('/a?page=2')).toEqual(['/a?page=2'])
})

it.each([
  ['a write disguised in its query', '/a?_method=DELETE', [], {}],
  ['a write disguised in a header', '/a', ['X-HTTP-Method-Override', 'DELETE'], {}],
  ['a read while everything is paused', '/a', [], { paused: true }],
  ['a read of an API that is off', '/a', [], { apis: [{ name: 'GET /a', mode: 'off' }] }],
])('leaves out %s', (_what, url, headers, config) => {
  expect(listedAfter(url, headers, config)).toEqual([])
})
