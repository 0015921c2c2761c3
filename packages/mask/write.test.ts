import { describe, expect, it } from 'vitest'
import { createMasker } from './masker.js'
import { withoutLiterals } from './sql.js'
import { maskWrite } from './write.js'

describe('kept SQL', () => {
  it.each([
    [`update "t 1" set pin = 1234, pw = 'it''s' where id = $1`, 'update "t 1" set pin = ?, pw = ? where id = $1'],
    [String.raw`select E'a\'b', 'c\', $x$ d' $x$, -1.5e3, t2.c3`, 'select ?, ?, ?, -?, t2.c3'],
    ['select 1 -- hunter2\n/* hunter2 */', 'select ? \n'],
    ["select 'never closed", 'select ?'],
  ])('has no literal or comment left: %s', (sql, expected) => {
    expect(withoutLiterals(sql)).toBe(expected)
  })

  it('is cleaned of a literal of 5 MB', () => {
    expect(withoutLiterals(`select '${"a''".repeat(2_000_000)}', E'${'\\n'.repeat(2_000_000)}'`)).toBe('select ?, ?')
  })
})

it('a kept write is masked in its rows, keys and outbound calls, by name, by look and by setting', () => {
  const masker = createMasker({ add: ['$.rows.users[*].salary'], exempt: [] }, Buffer.alloc(32))
  const row = {
    email: 'holder@example.com',
    password: 'hunter2',
    salary: '98765',
    photo: '\\x68756e',
    profile: '{"token":"t0k3n"}',
    tier: 'gold',
  }
  const columns = Object.keys(row).map((name) => ({ name, type: name === 'photo' ? 'bytea' : 'text' }))
  const table = { name: 'public.users', key: ['email'], columns, foreignKeys: [] }
  const kept = maskWrite(masker, {
    rows: [{ at: '$.rows.users[0]', table, before: row, legacy: row, candidate: null, differs: true }],
    statements: [],
    outbound: [
      {
        method: 'POST',
        url: 'https://mail.example/send?api_key=t0k3n',
        outcome: 'blocked',
        body: 'to=holder%40example.com&password=hunter2',
      },
      { method: 'POST', url: 'https://mail.example/', outcome: 'canned', body: '{"password":"hunter2"}' },
    ],
    unfollowed: [],
    journal: true,
  })
  expect(kept.rows).toMatchObject([{ table: 'users', legacy: { tier: 'gold' }, candidate: null }])
  expect(JSON.stringify(kept)).not.toMatch(/holder|hunter2|98765|68756e|t0k3n/)
})
