import { describe, expect, it } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { excerptOf, patternsOf } from '../report/causes.js'
import { maskWrite } from './write.js'

const judge = judgeWith()
const { masker } = judge
const typed = (type, body, ...headers) => ({
  status: 200,
  headers: ['Content-Type', type, ...headers],
  body: Buffer.from(body),
})
const json = (body, ...headers) => typed('application/json', JSON.stringify(body), ...headers)
const get = (url = '/', ...headers) => ({ method: 'GET', url, headers, body: Buffer.alloc(0) })
const contextOf = (request) => ({ request, at: 0, legacyHosts: [], candidateHosts: [] })
function evidence(legacy, candidate, request = get()) {
  const { differences } = judge.compare({ legacy, candidate, context: contextOf(request) })
  return masker.evidence(request, legacy, candidate, differences)
}
const multipart = (...fields) =>
  `${fields.map(([name, value]) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`).join('')}--b--`

/** Each holds its secret as `@`. */
const BODIES = [
  ['application/json', '{"settings":[{"name":"theme","value":"dark"},{"name":"smtp_password","value":"@"}]}'],
  ['application/json', '{"ParameterValue":{"current":["@"]},"ParameterKey":"DbPassword"}'],
  ['application/json', '{"field":"last_name","old_value":"@"}'],
  ['application/json', '{"inner":"{\\"key\\":\\"api_token\\",\\"value\\":\\"@\\"}"}'],
  ['application/json', '[["accept","*/*"],["x-api-key","@"]]'],
  ['application/json', '{"name":"@","email":null,"city":"@"}'],
  ['application/json', '{"name":"smtp_password", "value":"@",'],
  ['application/json', '{"links":{"next":"https://shop.example/password-reset/@?lang=de"}}'],
  ['text/xml', '<c><property name="smtp.password" value="@"/></c>'],
  ['text/xml', '<c><entry key="smtp.password">@</entry></c>'],
  ['text/xml', '<c><p><Name>smtp_password</Name><Value>@</Value></p></c>'],
  ['text/xml', '<c><Customer><Name>@</Name></Customer></c>'],
  ['application/x-www-form-urlencoded', 's[0][name]=theme&s[0][value]=dark&s[1][name]=api_key&s[1][value]=@'],
  ['application/x-www-form-urlencoded', 'user[name]=@&t=@'],
  ['multipart/form-data; boundary=b', multipart(['name', 'smtp_password'], ['value', '@'])],
  ['text/csv', 'id,"full name",amount\n1,"Zarbeck, @",5\n2,@,6\n'],
  ['text/plain', 'Dear customer,\nFirst name: Anne @\nAccount number: @\nOpen https://shop.example/verify/@ today.'],
  ['text/html', '<html><a href="/unsubscribe?list=7&amp;t=@">Stop</a>'],
  ['text/html', '<html><input value="@" type="text" name="user[first_name]">'],
  ['text/html', '<html><textarea name="address">Flat 2\n@</textarea>'],
  ['text/html', '<html><dl><dt>Date of birth</dt>\n<dd><b>@</b></dd></dl>'],
  ['text/html', '<html><span class="bold customer-name">@</span>'],
]

it.each(BODIES)('masks the body and its differences in %s: %s', (type, body) => {
  const [legacy, candidate] = ['q7wx1111z', 'q7wx1111y'].map((secret) => typed(type, body.replaceAll('@', secret)))
  const kept = evidence(legacy, candidate, { ...get(), ...legacy })
  expect(JSON.stringify(kept)).not.toContain('1111')
  expect(kept.differences.length).toBeGreaterThan(0)
  for (const difference of kept.differences) expect(difference.legacy).not.toBe(difference.candidate)
  if (body.includes('dark')) expect(kept.legacy.body).toContain('dark')
})

it.each([
  '/password-reset/q7wx1111z',
  '/reset/MQ/c5x2-1111a7f9e3b1d8/',
  '/api/invitations/0b9e3c1a-1111-4d0e-9c3b-5a1d2e8f4b60/accept',
  '/s/Zk3x1111Qm9Lp2',
  '/calendar/aB3dE5fG1111hI9jK1lM3nO5pQ7.ics',
  '/keys/sk_live_1111abcdefgh',
  '/download?t=q7wx1111z',
  '/download?s=Zk3x1111Qm9Lp2',
  '/verify?code=111142',
  '/login?next=%2Freset%2Fq7wx1111z',
  '/profiles/quill1111',
  '/customers?name=q1111&iban=DE1111',
])('masks %s in a request, in headers and in a link', (url) => {
  const answer = json(
    { link: `https://h${url}` },
    'Location',
    url,
    'Link',
    `<${url}>; rel=x`,
    'Refresh',
    `0;url=${url}`,
  )
  const sent = evidence(answer, json({}), get(url, 'Referer', `https://h${url}`))
  expect(sent.request.url).not.toContain('1111')
  // Only a request's own path says that a `name` in its query is a customer's.
  if (!url.includes('name=')) expect(JSON.stringify(sent)).not.toContain('1111')
})

it('masks the addresses of clients in headers, and not those of servers', () => {
  const clients = ['X-Forwarded-For', '10.1.1.1, 10.0.0.2', 'Forwarded', 'for="[2001:db8::1111]:4711";proto=https']
  const servers = ['Host', '203.0.113.70:8080', 'Origin', 'http://203.0.113.70', 'User-Agent', 'Chrome/120.0.0.0']
  const token = expect.stringMatching(/^\[ip:\w+\]$/)
  expect(masker.request(get('/', ...clients, ...servers)).headers).toEqual([
    ...[clients[0], token, clients[2], token],
    ...servers,
  ])
})

it('masks a resident number that is split over two fields, whatever they are called', () => {
  const kept = evidence(...[1, 2].map((n) => json({ regA: '900101', regB: `123456${n}`, fee: 1234567 })))
  expect(JSON.stringify(kept)).not.toMatch(/900101|123456[12]/)
  expect(kept.legacy.body).toContain('1234567')
})

it('takes a bare name for a person or a product by the path of the request', () => {
  const kept = (url: string, more = {}) => masker.observation(json({ data: [{ name: 'Zarbeck', ...more }] }), url).body
  for (const url of ['/customers/7', '/users/search?q=1', '/me', '/getMemberInfo.do', '/profiles/tux'])
    expect(kept(url)).not.toContain('Zarbeck')
  for (const url of ['/products/7', '/users/7/orders', '/']) expect(kept(url)).toContain('Zarbeck')
  expect(kept('/users/7', { price: 5 })).toContain('Zarbeck')
})

it('masks a person as a key, and so in the place of a finding', () => {
  const { differences, ...kept } = evidence(...[1, 2].map((n) => json({ jake: n, 'Erika Mustermann': n })))
  expect(JSON.stringify([kept, differences, differences.map(({ place }) => masker.place(place))])).not.toMatch(
    /jake|Erika/,
  )
})

it('masks a difference by its siblings in a body that is too large to keep, and in a row', () => {
  const large = (value) => json({ name: 'smtp_password', value, rest: 'x'.repeat(2 ** 21) })
  expect(JSON.stringify(evidence(large('a1111'), large('b1111')))).not.toContain('1111')

  const columns = ['name', 'value'].map((name) => ({ name, type: 'text' }))
  const table = { name: 'settings', key: ['name'], columns, foreignKeys: [] }
  const change = (value) => [{ table: 'settings', key: { name: 'api_key' }, after: { name: 'api_key', value } }]
  const span = { from: 0, to: 1 }
  const changes = { legacy: change('a1111'), candidate: change('b1111'), tables: [table], partlySeen: [] }
  const rows = { ...changes, runs: { legacy: span, candidate: span } }
  const { differences, write } = judge.compare({ legacy: json(1), candidate: json(1), rows, context: contextOf(get()) })
  const outbound = [{ method: 'POST', url: 'https://h/verify/q7wx1111z', body: multipart(['iban', 'DE1111']) }]
  const kept = [
    masker.evidence(get(), json(1), json(1), differences, write.rows),
    maskWrite(masker, { rows: write.rows, statements: [], outbound, unfollowed: [], journal: true }),
  ]
  expect(kept[0].differences).toMatchObject([{ at: '$.rows.settings[0].value', contrast: 'one character differs' }])
  expect(JSON.stringify(kept)).not.toContain('1111')
})

it('leaves the path of a URL alone if it is exempt', () => {
  const { masker: exempting } = judgeWith({ masking: { add: [], exempt: ['$.path', '$.query.t'] } })
  const url = '/profiles/jake/verify/q7wx1111z?t=q7wx1111z'
  expect(exempting.request(get(url)).url).toBe(url)
})

it('gets through long runs of what each pattern starts with', () => {
  const starts = ['a', 'Aa ', '1 Aa ', '/a', '?a=', '<a ', '<a b>', 'phone=', 'name: ', 'DE12 ', '1.', 'sk-', '"', '가']
  for (const start of starts) {
    const text = start.repeat(200_000 / start.length)
    expect(masker.observation(typed('text/csv', `name,iban\n${text}`), `/${text}`).body).toMatch(/^name,iban\n/)
    expect(masker.text(text).length).toBeGreaterThan(0)
  }
})

describe('a masked difference', () => {
  const differing = (legacy, candidate) => evidence(json({ address: legacy }), json({ address: candidate }))

  it.each([
    ['QUILLWEG 17', 'only the letter case differs'],
    ['Quillweg-17 ', 'only spacing or punctuation differs'],
    ['quillweg17', 'only letter case and spacing or punctuation differ'],
    ['Quíllweg 17', 'only accents or their encoding differ'],
    ['', "the candidate's value is empty"],
    ['Quillw', "the candidate's value lacks the end of legacy's"],
    ['Quillweg 17b', "the candidate's value has more at the end"],
    ['17 Quillweg', 'the same parts in another order'],
    ['Quillweg 18', 'one character differs'],
    ['Quill/Nord', 'the formats differ'],
    ['Quillpfad 230', 'the lengths differ'],
    ['Quillhof 23', 'another value of the same length and format'],
  ])('from Quillweg 17 to "%s" says: %s', (candidate, contrast) => {
    const { differences } = differing('Quillweg 17', candidate)
    expect(differences).toMatchObject([{ at: '$.body.address', contrast }])
    expect(JSON.stringify(differences)).not.toMatch(/llw|Quill/i)
  })

  it('hides a side that would give the other away', () => {
    const { differences } = evidence(json({ note: 'Erika Mustermann' }), json({ note: 'erika mustermann' }))
    expect(differences).toMatchObject([{ candidate: expect.stringMatching(/^"\[name:\w+\]"$/) }])
  })

  it('says nothing more of values that are in clear', () => {
    expect(evidence(json({ fee: 'a' }), json({ fee: 'A' })).differences[0].contrast).toBeUndefined()
  })

  it('gives its cause a pattern', () => {
    const finding = { kind: 'value', place: '$.body.address' }
    const excerpts = ['Quillweg 1', 'Quillweg 2'].map((each) => excerptOf(differing(each, each.toUpperCase()), finding))
    expect(patternsOf('address', [{ excerpts }])).toMatchObject([{ text: 'only the letter case differs' }])
  })
})
