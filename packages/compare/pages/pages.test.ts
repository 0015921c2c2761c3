import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { judgeWith, maskedOutcomeOf, outcomeOf } from '../../../test/harness/judge.js'
import { csrfField, edits, models, page, spell, token } from '../../../test/harness/pages.js'
import { CONTEXT, typed, uuid } from '../../../test/harness/responses.js'

const RUNS = { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 80) }

/** The outcome for two pages, which must be the same once they are masked. */
function outcome(legacy, candidate, policy = {}) {
  const [ours, theirs] = [legacy, candidate].map((side) => (typeof side === 'string' ? page(side) : side))
  const real = outcomeOf(ours, theirs, policy)
  expect(maskedOutcomeOf(ours, theirs, policy)).toBe(real)
  return real
}
function findings(legacy, candidate) {
  const judge = judgeWith()
  const { differences } = judge.compare({ legacy: page(legacy), candidate: page(candidate), context: CONTEXT })
  return judge.sightings(differences, false).map(({ kind, place }) => `${kind} ${place}`)
}

test.each([
  ['<ul><li><a href="/a">A</a></li></ul>', '<UL>\n  <li>\n    <a HREF=/a>\n      A\n    </a>\n</ul>\n'],
  ['<p class="a b" id=x>&eacute; &amp; b</p>', `<p id='x' class=" b  a">é &#38;\n b`],
  ['<p><b>a </b>b', '<p><b>a</b> b'],
  ['<p>a<br>b', '<p>a\n<br/>\nb'],
  ['<p>a <input type=hidden name=q>b', '<p>a<input type=hidden name=q> b'],
  ['<p>Dear <!-- -->you<!-- 12 ms -->', '<p>Dear you'],
  ['<input checked class="">', '<input checked="checked" />'],
  ['<table><tr><td>1</table>', '<table>\n<tbody>\n<tr> <td> 1 </td> </tr></tbody></table>'],
  ['<pre>\n a\r\n</pre>', '<pre> a\n</pre>'],
  ['<script>if (a) {\n b()\n}</script>', '<script>\n  if (a) {\n    b()\n  }\n</script>'],
  [
    '<script type=application/ld+json>{"a":1.0,"b":"<"}</script>',
    '<script type=application/ld+json>{"b":"\\u003c", "a":1}</script>',
  ],
  ['<script>window.S = {"a":1,"b":2};</script>', '<script>window.S={"b":2,"a":1}</script>'],
  ['<svg><g><path d="M0"/><path d="M1"/></g></svg>', '<svg>\n <g>\n <path d="M0"></path>\n <path d="M1"/></g></svg>'],
  [
    '\ufeff<!DOCTYPE html><title>a</title>',
    '<!doctype html>\n<html><head><title> a </title></head><body></body></html>',
  ],
  ['<a href="http://old:8080/a">a</a>', '<a href="http://new:9090/a">a</a>'],
])('%j is the same page as %j', (legacy, candidate) => expect(outcome(legacy, candidate)).toBe('match'))

test.each([
  ['<p>10.50', '<p>10.5', 'value body > p'],
  ['<p><b>a</b> <i>b</i>', '<p><b>a</b><i>b</i>', 'value body > p'],
  ['<p><img> <img>', '<p><img><img>', 'value body > p'],
  ['<p>a&nbsp;b', '<p>a b', 'value body > p'],
  ['<pre>a  b</pre>', '<pre>a b</pre>', 'value body > pre'],
  ['<pre><b>a </b></pre>', '<pre><b>a</b></pre>', 'value body > pre > b'],
  ['<textarea>a\nb</textarea>', '<textarea>a b</textarea>', 'value body > textarea'],
  ['<p style="white-space: pre-wrap">a  b', '<p style="white-space: pre-wrap">a b', 'value body > p'],
  ['<p>Hi &lt;b&gt;x&lt;/b&gt;', '<p>Hi <b>x</b>', 'value body > p'],
  ['<p><b>x</b>', '<p><i>x</i>', 'type body > p > b'],
  ['<p title="a b">', '<p title="a  b">', 'value body > p @title'],
  ['<input disabled>', '<input>', 'missing body > input @disabled'],
  ['<!doctype html><p>', '<p>', 'missing html @DOCTYPE'],
  ['<p><!--[if IE]>a<![endif]-->', '<p><!--[if IE]>b<![endif]-->', 'value body > p'],
  ['<template><p>a</template>', '<template><p>b</template>', 'value head > template > p'],
  [
    '<tr><td>1</td><td>23</td></tr>',
    '<tr><td>1</td><td>2</td><td>3</td></tr>',
    expect.stringContaining('tr:nth-of-type(1) > td'),
  ],
  ['<script>a("x  y")</script>', '<script>a("x y")</script>', 'value head > script'],
  ['<script>a(`x\n y`)</script>', '<script>a(`x\ny`)</script>', 'value head > script'],
  [
    '<script id=s type=application/json>{"a":[1,2]}</script>',
    '<script id=s type=application/json>{"a":[1,3]}</script>',
    'value script#s $.a[1]',
  ],
  ['<ul><li>a<li>b<li>c</ul>', '<ul><li>b<li>a<li>c</ul>', 'order body > ul'],
  ['<ul><li>a<li>b<li>c</ul>', '<ul><li>a<li>x<li>b<li>c</ul>', 'extra body > ul > li:nth-of-type(2)'],
  ['{"a":"<b>x  y"}', '{"a":"<b>x y"}', 'text $.body line 1'],
  ['<?xml version="1.0"?><Fee/>', '<?xml version="1.0"?><fee/>', 'text $.body line 1'],
  ['<result><Fee>1</Fee></result>', '<result><fee>1</fee></result>', 'text $.body line 1'],
  ['<p><![CDATA[1]]>', '<p><![CDATA[2]]>', 'value body > p'],
  ['a  b', 'a b', 'text $.body line 1'],
])('%j differs from %j', (legacy, candidate, expected) => expect(outcome(legacy, candidate)).toEqual(expected))

test('respelling a page changes nothing, and any real edit is found', () => {
  const picks = fc.infiniteStream(fc.noBias(fc.nat()))
  fc.assert(
    fc.property(models, picks, fc.nat(), (model, stream, chosen) => {
      const written = (each) => spell(each, (choices) => stream.next().value % choices)
      expect(outcome(written(model), written(model))).toBe('match')
      const all = [...edits(model)]
      for (const edited of [all[chosen % all.length], all[(chosen >> 8) % all.length]]) {
        const [ours, theirs] = [page(written(model)), page(written(edited))]
        expect([outcomeOf(ours, theirs), maskedOutcomeOf(ours, theirs)].join()).not.toMatch(
          /\bmatch\b|text|inconclusive/,
        )
      }
    }),
    RUNS,
  )
})

describe('tokens', () => {
  const named = (name, length) => (seed) => csrfField(token(seed, length), name)
  const sites = {
    Django: named('csrfmiddlewaretoken', 64),
    Rails: (seed) =>
      `<meta name="csrf-token" content="${token(seed, 86)}">${csrfField(`${token(seed, 85)}+==`, 'authenticity_token')}`,
    'ASP.NET': named('__RequestVerificationToken', 155),
    Spring: (seed) => `<form action="/a?_csrf=${uuid(seed)}">${csrfField(uuid(seed), '_csrf')}`,
    Laravel: named('_token', 40),
    Symfony: (seed) => csrfField(`${'c'.repeat(seed * 7)}.${token(seed, 43)}.${token(seed, 58)}`, 'order[_token]'),
    Flask: named('csrf_token', 91),
    WordPress: named('_wpnonce', 10),
    gorilla: (seed) => csrfField(`${token(seed, 85)}${seed === 1 ? '&#43;' : 'a'}==`, 'gorilla.csrf.Token'),
    nonce: (seed) => `<script nonce="${token(seed)}">a()</script><style nonce=${token(seed)}></style>`,
    Java: (seed) => `<a href="/a;jsessionid=${token(seed)}?page=2">a</a>`,
    PHP: (seed) => `<a href="a.php?page=2&amp;PHPSESSID=${token(seed, 26)}">a</a>`,
  }
  test.each(Object.entries(sites))("%s's may differ, and hide nothing beside them", (_, site) => {
    expect(outcome(`${site(1)}<p>1`, `${site(2)}<p>1`)).toBe('match')
    expect(outcome(`${site(1)}<p>1`, `${site(2)}\n<P>1`)).toBe('match')
    expect(outcome(`${site(1)}<p>1`, `${site(2)}<p>2`)).toMatch(/^value [^;]* p$/)
  })

  test.each(['', 'None', 'NOTPROVIDED', '{{ csrf_token }}', token(2, 31), '0'.repeat(32)])(
    '%j is no token',
    (value) => {
      expect(outcome(csrfField(token(1)), csrfField(value))).toBe(
        "shape body > input[name='csrfmiddlewaretoken'] @value",
      )
    },
  )

  test('a token must be there', () => {
    expect(outcome(`<form>${csrfField(token(1))}</form>`, '<form></form>')).toMatch(/^missing body > form > input/)
    expect(outcome(sites.Java(1), '<a href="/a?page=2">a</a>')).toBe('value body > a @href')
    expect(outcome(sites.Java(1), sites.Java(2).replace('=2', '=3'))).toBe('value body > a @href')
  })

  test.each([
    named('payment_token', 32),
    named('order_id', 32),
    (seed) => `<input name="_token" value="${token(seed)}">`,
    (seed) => `<a href="/a?id=${token(seed)}">a</a>`,
    (seed) => `<a href="/a?sessionId=2027010${seed}">a</a>`,
    (seed) => `<textarea>${csrfField(token(seed))}</textarea>`,
    (seed) => `<script>a('${csrfField(token(seed))}')</script>`,
    (seed) => `<p title='${csrfField(token(seed))}'>`,
  ])('any other value is compared (%#)', (site) => expect(outcome(site(1), site(2))).toMatch(/^value /))

  test("a nonce must be the one that its own side's policy lists", () => {
    const served = (listed, used) =>
      page(sites.nonce(used), 'Content-Security-Policy', `script-src 'self' 'nonce-${token(listed)}'`)
    expect(outcome(served(1, 1), served(2, 2))).toBe('match')
    expect(outcome(served(1, 1), served(2, 3))).toBe('shape head > script @nonce; shape head > style @nonce')
  })
})

describe('places', () => {
  const orders = (rows, cell = (text, _column) => text) =>
    `<h1>Orders</h1><table id="orders">${rows
      .map(
        (n) =>
          `<tr id="order-${n}" class="${n % 2 ? 'odd' : 'even'}"><td>${cell(`O-${n}`, 0)}<td class="num fee">${cell(`${n}.10`, 1)}<td class="num total">${cell(`${n}.50`, 2)}`,
      )
      .join('')}</table>`

  test('two bugs are two findings, at the same places however many rows there are', () => {
    for (const rows of [[1], [1, 2, 3], [...Array(40).keys()]]) {
      const wrong = (text, column) => (column === 1 ? text : `${text}0`)
      expect(findings(orders(rows), orders(rows, wrong))).toEqual([
        'value table#orders > tr[*] > td:nth-of-type(1)',
        'value table#orders > tr[*] > td.total',
      ])
    }
  })

  test('each labelled row of a table has a place of its own', () => {
    const account = (n) => `<table id=account><tr><th>Balance<td>${n}<tr><td>Limit:<td>${n}</table>`
    expect(findings(account(1), account(2))).toEqual([
      'value table#account > tr:nth-of-type(1) > td',
      'value table#account > tr:nth-of-type(2) > td:nth-of-type(2)',
    ])
  })

  test('so has each labelled field, but not each of several cards with one label', () => {
    const boxes = (labels, n) => labels.map((label) => `<div class=col><small>${label}</small><p>${n}</div>`).join('')
    expect(findings(boxes(['Due', 'Paid'], 1), boxes(['Due', 'Paid'], 2))).toHaveLength(2)
    expect(findings(boxes(['Due', 'Due'], 1), boxes(['Due', 'Due'], 2))).toEqual(['value body > div.col > p'])
  })

  test('a lost row is one finding, and does not hide a wrong one', () => {
    const wrong = (text) => text.replace('4.50', '4.51')
    expect(findings(orders([1, 2, 3, 4]), orders([1, 3, 4], wrong))).toEqual([
      'missing table#orders > tr[*]',
      'value table#orders > tr[*] > td.total',
    ])
  })

  test('every place of a finding works as a waiver', () => {
    fc.assert(
      fc.property(models, fc.nat(), (model, chosen) => {
        const all = [...edits(model)]
        const [legacy, candidate] = [model, all[chosen % all.length]].map((each) => page(spell(each, () => 0)))
        const { differences } = judgeWith().compare({ legacy, candidate, context: CONTEXT })
        const waivers = differences.map(({ place, kind }) => ({ at: place, kind, reason: 'r', by: 'b' }))
        expect(outcomeOf(legacy, candidate, { waivers })).toBe('waived')
      }),
      RUNS,
    )
  })
})

describe('charsets', () => {
  const latin = (head, word) => typed('text/html', Buffer.from(`${head}<p>${word}`, 'latin1'))
  test.each([
    '<meta charset="ISO-8859-1">',
    '<!-- <meta charset=utf-8> --><META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=windows-1252">',
    '<meta name="about" content="see charset=utf-8"><meta charset=latin1>',
  ])('%s', (head) => {
    const same = head.replace(/<meta charset[^>]*>$|<META.*/, '<meta charset="utf-8">')
    expect(outcome(latin(head, 'caf\xe9'), page(`${same}<p>café`))).toBe('match')
    expect(outcome(latin(head, 'caf\xe9'), latin(head, 'caf\xe8'))).toBe('value body > p')
  })

  test('the header comes before the tag', () => {
    const text = '<meta charset="latin1"><p>café'
    expect(outcome(page(text), typed('text/html', text))).toBe('value body > p')
  })
})

test.each([
  ['nested', '<div>'.repeat(100_000)],
  ['reopened', `<p>${[...Array(200).keys()].map((i) => `<b id=${i}>`).join('')}${'<p>x'.repeat(5000)}`],
  ['long', `<p>${'x'.repeat(2 ** 23)}`],
])('a page that is too %s is compared as text', (_, start) => {
  expect(outcomeOf(page(`${start}\n1`), page(`${start}\n2`))).toBe('text $.body line 2')
})
