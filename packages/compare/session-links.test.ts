import { expect, test } from 'vitest'
import { maskedOutcomeOf, outcomeOf } from '../../test/harness/judge.js'

const [OURS, THEIRS] = ['0A1B2C3D4E5F60718293A4B5C6D7E8F9', 'F9E8D7C6B5A4938271605F4E3D2C1B0A.node2']
const redirect = (location) => ({ status: 302, headers: ['Location', location], body: Buffer.alloc(0) })
const outcomesOf = (...links) => [outcomeOf, maskedOutcomeOf].map((judge) => judge(...links.map(redirect)))

test.each([
  '/home;jsessionid=ID',
  '/home;JSESSIONID=ID?tab=1',
  '/index.php?a=1&PHPSESSID=ID#top',
  '/(S(ID))/home.aspx',
])('each side has its own session id in %s', (link) => {
  const withId = (id) => link.replace(/\bID\b/, id)
  expect(outcomesOf(`http://old:8080${withId(OURS)}`, withId(THEIRS))).toEqual(['match', 'match'])
})

test.each([
  '/home',
  '/home;jsessionid=',
  '/home;jsessionid=null',
  '/home;jsessionid=12345678',
  `/login;jsessionid=${THEIRS}`,
  `/home?jsessionid=${THEIRS}`,
])('a link with a session id differs from %s', (link) => {
  expect(outcomesOf(`/home;jsessionid=${OURS}`, link)).toEqual(Array(2).fill('value $.headers.location'))
})

test('an id under another name is compared', () => {
  expect(outcomeOf(redirect(`/pay?order=${OURS}`), redirect(`/pay?order=${THEIRS}`))).toBe('value $.headers.location')
})
