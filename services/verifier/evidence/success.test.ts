import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { successSchema } from '../../../packages/model/settings/success.js'
import { answerOf, verifierContext } from '../../../test/harness/verifier.js'
import { weighAgreement } from './agreement.js'

const REQUEST = { method: 'POST', url: '/a', headers: [], body: Buffer.alloc(0) }
const ROW = { table: 'orders', key: { id: '1' }, after: { id: '1' } }
const XML = ['content-type', 'text/xml']

async function isSuccess(answer, success = null, rows?: object[]) {
  const context = verifierContext({ success })
  const pair = {
    legacy: answer,
    candidate: answer,
    context: { request: REQUEST, at: 0 },
    rows: rows && { legacy: rows, candidate: rows, partlySeen: [] },
  }
  return (await weighAgreement(context, context.api, pair, undefined)).success !== undefined
}
const soap = (inner: string) =>
  answerOf(`<s:Envelope xmlns:s="urn:s">\n<s:Body xmlns:m="urn:m">\n  ${inner}</s:Body></s:Envelope>`, 200, XML)
const redirect = (to: string, status = 302) => answerOf('', status, ['Location', to])

describe('by default', () => {
  it.each([302, 304, 401, 404, 500])("a read's %d is no success", async (status) => {
    expect(await isSuccess(answerOf('', status))).toBe(false)
  })

  it.each([
    ['GraphQL errors', answerOf({ errors: [{ message: 'Denied' }], data: null })],
    ['GraphQL errors beside data', answerOf({ data: { me: null }, errors: [{ message: 'Denied' }] })],
    ['a GraphQL batch with errors', answerOf([{ data: { a: 1 } }, { errors: [{ message: 'Denied' }] }])],
    ['compressed errors', answerOf(gzipSync('{"errors":[{}]}'), 200, ['content-encoding', 'gzip'])],
    ['mislabelled errors', answerOf('\ufeff{ "errors" : [ {} ] }', 200, ['content-type', 'text/html'])],
    ['a JSON-RPC error', answerOf({ jsonrpc: '2.0', id: 1, error: { code: -32601 } })],
    ['a JSON-RPC 1.0 error', answerOf({ id: 1, result: null, error: 'No such method' })],
    [
      'a JSON-RPC batch with an error',
      answerOf([
        { jsonrpc: '2.0', id: 1, result: 5 },
        { jsonrpc: '2.0', id: 2, error: { code: 1 } },
      ]),
    ],
    ['success: false', answerOf({ success: false, message: 'No account 5' })],
    ['a SOAP fault', soap('<s:Fault><faultcode>s:Client</faultcode></s:Fault>')],
    ['an XML-RPC fault', answerOf('<methodResponse><fault><value/></fault></methodResponse>', 200, XML)],
  ])('%s under a 200 is no success', async (_, answer) => {
    expect(await isSuccess(answer)).toBe(false)
  })

  it.each([
    ['data with no errors', answerOf({ data: { a: 1 }, errors: [] })],
    ['a JSON-RPC result', answerOf({ id: 1, result: 5, error: null })],
    ['a JSON-RPC batch of results', answerOf([{ jsonrpc: '2.0', id: 1, result: { error: 'of a job' } }])],
    ['a list of failed jobs', answerOf([{ id: 1, error: 'Timed out' }])],
    ['a record that holds errors', answerOf({ job: { errors: ['Timed out'], ok: false } })],
    ['a SOAP answer about faults', soap('<m:Report><m:Fault>Leak</m:Fault></m:Report>')],
    ['a large body', answerOf('x'.repeat(100_000))],
  ])('%s is a success', async (_, answer) => {
    expect(await isSuccess(answer)).toBe(true)
  })

  it('a write that changes rows is a success if it redirects, but not to a login page', async () => {
    const writes = (answers) => Promise.all(answers.map((answer) => isSuccess(answer, null, [ROW])))
    const good = [redirect('/orders/7'), redirect('/authors/7', 303), redirect('/done?from=login'), answerOf('', 204)]
    expect(await writes(good)).toEqual(good.map(() => true))
    const logins = ['/accounts/login/?next=/a', '/users/sign_in', '/userLogin.do', 'https://sso.example/', '/oauth2/x']
    const bad = [...logins.map((to) => redirect(to)), redirect('/v2/orders', 307), answerOf('', 422)]
    expect(await writes(bad)).toEqual(bad.map(() => false))
  })

  it('a write that changes no rows is no success', async () => {
    expect(await isSuccess(redirect('/orders/new'), null, [])).toBe(false)
    expect(await isSuccess(answerOf('<form>Enter an amount</form>'), null, [])).toBe(false)
  })
})

describe('the setting', () => {
  it.each([
    [{ status: 302 }, redirect('/x'), true],
    [{ status: ['200', 404] }, answerOf({}, 404), true],
    [{ status: 201 }, answerOf({}), false],
    [{ status: 200 }, answerOf({ errors: [{}] }), false],
    [{ at: '$.body.code', equals: '0000' }, answerOf({ code: '0000', errors: [{}] }), true],
    [{ at: '$.body.code', equals: '0000' }, answerOf({ code: 'E401' }), false],
    [{ at: '$.body.code', equals: '0000' }, answerOf({}), false],
    [{ at: '$.body.code', equals: '0000' }, answerOf({ code: '0000' }, 500), false],
    [{ at: '$.body.code', equals: 10 }, answerOf({ code: '0010' }), false],
    [{ at: '$.body.code', equals: 0 }, answerOf({ code: '' }), false],
    [{ at: '$.body.code', equals: ['1', '2'] }, answerOf({ code: 2, pad: 'x'.repeat(100_000) }), true],
    [{ at: '$.body.done', equals: 'true' }, answerOf({ done: true }), true],
    [{ at: '$.body.problem', equals: null }, answerOf({}), true],
    [{ at: '$.body[*].state', equals: 'ok' }, answerOf([{ state: 'ok' }, { state: 'no' }]), false],
    [{ at: '$.body.Envelope.Body.R.code', equals: 0 }, soap('<m:R><m:code a="b">0</m:code></m:R>'), true],
    [{ at: '$.body..code', equals: 0 }, soap('<m:R><m:code>7</m:code></m:R>'), false],
    [{ at: '$.headers.X-Result', equals: 'OK' }, answerOf({}, 200, ['x-result', 'OK']), true],
    [{ at: '$.body', equals: 'OK' }, answerOf('OK\n', 200, ['content-type', 'text/plain']), true],
  ])('%j decides case %#', async (success, answer, expected) => {
    expect(await isSuccess(answer, success)).toBe(expected)
  })

  it('lets a write succeed that changes no rows, or leads to the login page', async () => {
    expect(await isSuccess(answerOf('', 202), { status: 202 }, [])).toBe(true)
    expect(await isSuccess(redirect('/login'), { status: 302 }, [ROW])).toBe(true)
  })

  it.each([
    [{}, 'must have status, or at and equals'],
    [{ at: '$.body.code' }, 'must give the value that means success'],
    [{ equals: 0 }, 'must say where the value is'],
    [{ at: '$.code', equals: 0 }, 'try $.body.code'],
    [{ status: 'ok' }, 'must be a status such as 200'],
  ])('refuses %j', (success, message) => {
    expect(successSchema.safeParse(success).error.issues[0].message).toContain(message)
  })
})
