import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { curlOf } from '../../admin-ui/src/curl.js'
import { fold } from '../../admin-ui/src/diff/fold.js'
import { linesOf } from '../../admin-ui/src/diff/lines.js'
import { judgeWith } from '../harness/judge.js'
import { csrfField, token } from '../harness/pages.js'
import { CONTEXT, GET, typed, uuid } from '../harness/responses.js'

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

/** The lines that are marked, given the differences that the comparator finds. */
function marked(type: string, texts: string[], policy = {}) {
  const judge = judgeWith(policy)
  const [legacy, candidate] = texts.map((text) => typed(type, text))
  const { differences } = judge.compare({ legacy, candidate, context: CONTEXT })
  const { body } = linesOf({
    ...judge.masker.evidence(GET, legacy, candidate, differences),
    covered: { legacy: [], candidate: [] },
  })
  return body.filter(({ tone }) => tone === 'changed').map(({ texts }) => texts)
}

it('marks only the real differences of two pages', () => {
  const site = (n, rows, text) =>
    `<form>${csrfField(token(n))}</form><p id=made>${uuid(n)}<table>${rows.map((row) => `<tr><td>${row}`).join('')}</table><h2>${text}</h2>
    <script type=application/json>{"id":"${uuid(n)}","fee":${n}}</script>`
  const rules = ['#made', 'script $.id'].map((at) => ({ at, as: 'uuid' }))
  const sides = [site(1, ['a', 'b'], '&lt;i>x'), site(2, ['b'], '<i>x</i>').replaceAll('<t', '\n<T')]
  expect(marked('text/html', sides, { rules }).map((texts) => texts.join(' | '))).toEqual([
    '<tr> | ',
    '<td>a</td> | ',
    '</tr> | ',
    '<h2>&lt;i&gt;x</h2> | <h2>',
    ' | <i>x</i>',
    ' | </h2>',
    '"fee": 1 | "fee": 2',
  ])
  expect(marked('text/html', ['<p><b>a</b> <i>b</i>', '<p><b>a</b><i>b</i>'])).toEqual([['<b>a</b> ', '<b>a</b>']])
})

it('marks only the real differences of two XML documents', () => {
  const envelope = (p, n) =>
    `<${p}:Envelope xmlns:${p}="urn:e"><${p}:id>${uuid(n)}</${p}:id><${p}:fee c="1">1</${p}:fee><${p}:fee c="${n}">2</${p}:fee></${p}:Envelope>`
  const rules = [{ at: '$..id', as: 'uuid' }]
  expect(marked('text/xml', [envelope('soap', 1), envelope('s', 2)], { rules })).toEqual([
    ['<fee c="1">2</fee>', '<fee c="2">2</fee>'],
  ])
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
