import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { curlOf } from '../../admin-ui/src/curl.js'
import { fold } from '../../admin-ui/src/diff/fold.js'
import { linesOf } from '../../admin-ui/src/diff/lines.js'

function changed(legacy: string, candidate: string, covered = []) {
  const { body } = linesOf({
    legacy: { status: 200, headers: [], body: legacy },
    candidate: { status: 200, headers: [], body: candidate },
    differences: [{ at: '$.body.other' }],
    covered: { legacy: covered, candidate: covered },
  })
  return fold(body, []).flatMap((row) => (row.line?.tone === 'changed' ? [row.line.texts] : []))
}

it('sets like beside like, with exact numbers', () => {
  const items = Array.from({ length: 500 }, (_, n) => n)
  expect(changed(JSON.stringify(items), JSON.stringify([-1, ...items]))).toEqual([[undefined, '-1']])
  expect(changed('{"a":1,"b":9007199254740993}', '{"b":9007199254740992,"a":1.0}')).toEqual([
    ['"b": 9007199254740993', '"b": 9007199254740992'],
  ])
  expect(changed('[1,2,3]', '[3,4,1]', [{ at: '$.body', by: 'order' }])).toEqual([['2', '4']])
  expect(changed('<a>\n  <b>1</b>\n</a>', '<a><b>2</b></a>')).toEqual([['<b>1</b>', '<b>2</b>']])
})

it('quotes a request so that the shell hands curl its very text', () => {
  const text = fc.array(fc.constantFrom("'", '"', '\\', '$HOME', '`', '!', '\n', '\x1b', ' ', '@', '계', ';'), {
    minLength: 1,
  })
  fc.assert(
    fc.property(text, (pieces) => {
      const value = pieces.join('')
      const command = curlOf({ method: 'POST', url: `/${value}`, headers: ['x-note', value], body: value })
      const printed = execFileSync('bash', ['-c', `BASE_URL=base; curl() { printf '%s\\0' "$@"; }; ${command}`])
      expect(String(printed).split('\0').slice(4, -1)).toEqual([
        '--url',
        `base/${value}`,
        '--header',
        `x-note: ${value}`,
        '--data-raw',
        value,
      ])
    }),
    { seed: 4, numRuns: 40 },
  )
})
