import { expect, test } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { csrfField, page, token } from '../../test/harness/pages.js'
import { CONTEXT, GET } from '../../test/harness/responses.js'

/** All that is kept when the candidate has other values in the page, or lacks them. `@` stands for the value. */
function kept(site: string, values: string[], masking = {}) {
  const judge = judgeWith({ masking: { add: [], exempt: [], ...masking } })
  const [legacy, ...candidates] = [...values.map((value) => site.replaceAll('@', value)), '<h1>Gone</h1>'].map((text) =>
    page(text),
  )
  return JSON.stringify(
    candidates.map((candidate) => {
      const { differences } = judge.compare({ legacy, candidate, context: CONTEXT })
      return [
        judge.sightings(differences, false),
        judge.keep((masker) => masker.evidence(GET, legacy, candidate, differences)),
      ]
    }),
  )
}

const NAMES = ['Zorblat', 'Quennel']
const SECRETS = [token(1), token(2)]
const AMOUNTS = ['73519', '84627']

test.each([
  [csrfField('@'), SECRETS],
  [`${csrfField('@')}<script>send("@")</script><a href="/x?c=@" hx-headers='{"X":"@"}'>a</a><!-- @ -->`, SECRETS],
  ['<meta name=csrf-token content=@><script nonce=@></script>', SECRETS],
  ['<a href="/a;jsessionid=@?b=1">a</a>', SECRETS],
  ['<form><form action="/a?x=@"><p title=a title=@><body data-x=@><?php @ ?><input value="@', SECRETS],
  ['<frameset> @ <frame> </b x=@> <!-- -->@', SECRETS],
  ['<p><!--[if IE]><a href="/a?token=@"><![endif]-->', SECRETS],
  [
    '<title>@ | Site</title><table><tr><th class="field-username"><a title="Edit @">@</a><td>1<td>2</table><p>Welcome, @.',
    NAMES,
  ],
  ['<table><tr><th>Id<th><a>Last name</a><tr><td>1<td>@</table>', NAMES],
  ['<table><tr><th>Last name<td><b>@</b></table>', NAMES],
  ['<div><label>Last name</label> <input value="@"></div>', NAMES],
  ['<p>Customer name: <b>@</b>', NAMES],
  ['<p data-first-name=@>', NAMES],
  ['<select name=owner><option>@</select><p>Yesterday, by @', NAMES],
  ['<div>Welcome, <strong>@</strong>.</div>', NAMES],
  ['<a id=userDropdown><i></i> @ Vexmoor</a>', NAMES],
  ['<script type=application/json>{"user":{"lastName":"@"}}</script>', NAMES],
  ['<script>var s = {"employee":{"name":"@","email":"a"}}</script>', NAMES],
  ['<p>Write to <@&#64;example.com> or @&commat;example.com'.replace('@&#64;', '@%40'), ['zorblat', 'quennel']],
])('nothing of the value in %s is kept', (site, values) => {
  const all = kept(site, values)
  for (const value of values) expect(all).not.toContain(value)
})

test.each([
  ['td.pay', '<table><tr><td class=pay title=@>€<b>@</b><!-- -->.00</table>'],
  ['input[name=pay]', '<input name=pay value=@>'],
  ['a @href', '<a href=/@>a</a>'],
  ['script#s $.pay', '<script id=s type=application/json>{"pay":[@]}</script>'],
  ['script#s', '<script id=s type=application/json>{"pay":@000000000000000001}</script>'],
  ['$..pay', '<script type=application/json>{"pay":@}</script>'],
  ['$.body', '<p>@'],
  ['p', `${'<div>'.repeat(300)}<p>@`],
])('%s masks what it names', (at, site) => {
  expect(kept(site, AMOUNTS)).toContain(AMOUNTS[0])
  for (const value of AMOUNTS) expect(kept(site, AMOUNTS, { add: [at] })).not.toContain(value)
})

test('a selector exempts what it names', () => {
  const site = '<p class=help>@%40example.com</p><p>x@%40example.com</p>'
  const all = kept(site, NAMES, { exempt: ['.help'] })
  expect(all).toContain('"legacy":"\\"Zorblat%40example.com')
  expect(all).not.toContain('xZorblat')
})

test('the rest of a page is kept as it was written', () => {
  const site = (value, mail) =>
    `<!DOCTYPE html>\n<BODY class='model-user'>\n  <H1>Orders &amp; fees</H1><br/>\n  <input type=hidden name=_csrf ${value}>\n  <p>\n    Mail ${mail}\n  </p>`
  const { body } = judgeWith().masker.observation(page(site(`value=${token(1)}`, 'a@example.com')))
  expect(body.replace(/:[a-z]{10}\]/g, ']')).toBe(site('value="[csrf]"', '[email]'))
})
