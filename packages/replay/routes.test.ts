import { describe, expect, it } from 'vitest'
import { createDirectory } from '../apis/directory.js'
import { apiId } from '../model/settings/api-name.js'
import { configSchema } from '../model/settings/settings.js'
import { settingsToDeclare, snapshotOf } from '../model/settings/snapshot.js'
import { whyNotSentAgain } from './permit.js'

const withApis = (...apis) => snapshotOf(configSchema.parse({ apis }), true)
const off = (path) => ({ name: `GET ${path}`, mode: 'off' })
function stored(name, declared, settings) {
  return { ...withApis(), apis: [{ id: apiId(name), name, declared, settings }] }
}
function refusal(snapshot, url, method = 'GET') {
  const directory = createDirectory(snapshot)
  const request = { method, url, headers: [], body: Buffer.alloc(0) }
  return whyNotSentAgain(directory, directory.settle(request, 200), request)
}

describe('a route in the syntax of a framework', () => {
  it.each([
    ...['<id>', '<int:id>', '<slug:id>', '[id]', '{id:int}'].map((id) => [`/a/${id}/b`, '/a/7/b', '/a/7/c']),
    ...['**', '*rest', '{*rest}', '{**rest}', '<path:rest>', '[...rest]', ':rest*', '{rest:.*}', '(.*)'].map((rest) => [
      `/a/${rest}`,
      '/a/b/c',
      '/b/c',
    ]),
    ['/a/<int:id>', '/a/7', '/a/summary'],
    ['/shop/*.do', '/shop/cart.do', '/shop/cart.html'],
    ['/*.do', '/shop/cart.do', '/shop/cartxdo'],
    ['/jobs/{name}.run', '/jobs/nightly.run', '/jobs/nightly'],
    ['/jobs/{name}:go', '/jobs/nightly:go', '/jobs/nightly'],
    ['/files/v-:version', '/files/v-2', '/files/w-2'],
    ['/Orders({id})/Ship', '/Orders(7)/Ship', '/Orders(7)/Lines'],
    ['/a/b(.:format)', '/a/b.json', '/a/c.json'],
  ])('%s covers %s and not %s, typed or stored', (path, covered, other) => {
    for (const snapshot of [withApis(off(path)), stored(`GET ${path}`, true, { mode: 'off' })]) {
      expect([refusal(snapshot, covered), refusal(snapshot, other)]).toEqual(['off', undefined])
    }
  })

  it.each([
    '/a/(b|c)',
    '/a/[0-9]+',
    '/a/\\d+',
    '/a/<hex:id>',
    '/a/{id',
    '/a/b$',
    '/a(/:id)',
    '/a/x**',
    '/a/{b:[0-9]}.c',
  ])('%s is refused', (path) => expect(() => withApis(off(path))).toThrow('is not supported'))
})

describe('a route that is off', () => {
  const spellings = `/Cart/EMPTY /cart/empty/ //cart//empty /cart/%65mpty /cart/empty.json /cart/empty;a=1 /cart/./empty
    /x/../cart/empty /cart%2Fempty /cart\\empty /cart/empty. /cart/empty%20 /cart/%2565mpty /index.php/cart/empty`

  it.each(spellings.split(/\s+/))('covers %s', (url) => {
    expect(refusal(withApis(off('/cart/empty'), { name: 'GET /cart/:id' }), url)).toBe('off')
    expect(refusal(withApis(off('/cart/empty')), url, 'HEAD')).toBe('off')
    expect(refusal(stored('GET /cart/empty', false, { verify: false }), url)).toBe('off')
  })

  it('covers what follows a script, and any value of its `when`', () => {
    expect(refusal(withApis(off('/bye.php')), '/bye.php/now')).toBe('off')
    const snapshot = withApis({ ...off('/main.do wipe'), when: { query: 'cmd', equals: 'wipe' } })
    const reasons = ['cmd=list&cmd=wipe', 'CMD=Wipe', 'cmd=list'].map((query) => refusal(snapshot, `/main.do?${query}`))
    expect(reasons).toEqual(['off', 'off', undefined])
  })

  it('leaves a narrower read on', () => {
    expect(refusal(withApis(off('/admin/**'), { name: 'GET /admin/status' }), '/admin/status')).toBeUndefined()
    expect(refusal(withApis(off('/report'), { name: 'GET /report.csv' }), '/report.csv')).toBeUndefined()
  })
})

describe('a GET that names an action', () => {
  const actions = `/logout /Logout.aspx /auth/sign_out /send-code /sendcode /confirm/qwhzkfbrmtxa /users/logout
    /users/signoff /users/7/delete /posts/7/archive /api/deleteUser.do /mail/7/mark-read /main.do?cmd=delete`
  const nouns = `/confirmations /deleted-items /senders /settings /addresses /updates /archive /transfer/7 /users/mark
    /login /cancel-reasons /add-ons /articles/how-to-delete-a-file /img/delete.png /search?q=delete`

  it('is not sent again, while nouns are', () => {
    expect(actions.split(/\s+/).filter((url) => !refusal(withApis(), url))).toEqual([])
    expect(nouns.split(/\s+/).filter((url) => refusal(withApis(), url))).toEqual([])
  })

  it('is sent again once an operator declares it or switches it on', () => {
    expect(refusal(withApis({ name: 'GET /confirm/:token' }), '/confirm/7')).toBeUndefined()
    expect(refusal(stored('GET /logout', false, { verify: true }), '/logout')).toBeUndefined()
    expect(refusal(withApis({ name: 'GET /wiki/:page' }), '/wiki/delete')).toBe('action')
    expect(refusal(withApis({ name: 'GET /wiki/:page', mode: 'read' }), '/wiki/delete')).toBeUndefined()
  })

  it('stays off in an exported file', () => {
    const snapshot = stored('GET /logout', false, { ratio: 0.5 })
    expect(settingsToDeclare(snapshot, snapshot.apis[0])).toEqual({ ratio: 0.5, mode: 'off' })
  })
})
