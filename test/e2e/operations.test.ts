import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildSchema, graphql } from 'graphql'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { parse } from 'yaml'
import { run, scratchFolder } from '../harness/command.js'
import { type Serve, startServe } from '../harness/serve.js'
import { inParallel, type System, startSystem } from '../harness/system.js'
import { fileOf } from './replay-files.js'

const schema = buildSchema(`
  type Query { balance(id: Int): Int, fee: Int, closed(id: Int): Int }
  type Mutation { pay: Int }`)
const paid = { legacy: 0, candidate: 0 }
let legacy: System
let candidate: System
let serve: Serve

function startBank(side, fee) {
  const rootValue = {
    fee,
    balance: ({ id }) => 7 * id,
    closed: ({ id }) => Promise.reject(new Error(`No account ${id}`)),
    pay: () => ++paid[side],
  }
  return startSystem(({ url, body }) => {
    const { query, variables, method } = JSON.parse(body)
    if (url === '/rpc') return { jsonrpc: '2.0', id: 1, result: method }
    return graphql({ schema, rootValue, source: query, variableValues: variables })
  })
}

const post = async (path, body) =>
  (
    await fetch(serve.proxy + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    })
  ).json()

beforeAll(async () => {
  legacy = await startBank('legacy', 10)
  candidate = await startBank('candidate', 11)
  serve = await startServe({ legacy: legacy.url, candidate: candidate.url })
})
afterAll(() => {
  legacy.close()
  candidate.close()
})

it('each GraphQL operation is an API, only queries are replayed, and errors prove nothing', async () => {
  const documents = [
    'query Balance($id: Int) { balance(id: $id) }',
    'query Closed($id: Int) { closed(id: $id) }',
    '{ fee }',
    'mutation Pay { pay }',
  ]
  await post('/api', { query: documents[0], variables: { id: 0 } })
  await inParallel(40, 8, (id) => post('/api', { query: documents[id % 4], variables: { id } }))
  expect(await serve.api.settled('POST /api query Balance', 11)).toEqual({ match: 11 })
  expect(await serve.api.settled('POST /api query Closed', 10)).toEqual({ match: 10 })
  expect(await serve.api.settled('POST /api query {fee}', 10)).toEqual({ mismatch: 10 })
  expect(await serve.api.settled('POST /api mutation Pay', 10)).toEqual({ skipped: 10, 'unsafe-method': 10 })
  expect(paid).toEqual({ legacy: 10, candidate: 0 })
  expect(await serve.api.findings()).toMatchObject([{ place: '$.body.data.fee' }])
  const statementOf = async (name) => (await serve.api.api(`POST /api query ${name}`)).readiness.statement
  expect(await statementOf('Closed')).toContain('none on a successful request')
  expect(await statementOf('Balance')).not.toContain('none on a successful request')
})

it('a JSON-RPC method is switched on alone, and exported', async () => {
  const callBoth = () =>
    Promise.all(['rate', 'transfer'].map((method) => post('/rpc', { jsonrpc: '2.0', id: 1, method })))
  await callBoth()
  await serve.api.settled('POST /rpc rate', 1)
  await serve.api.change('POST /rpc rate', { mode: 'read' })
  await callBoth()
  expect(await serve.api.settled('POST /rpc rate', 2)).toMatchObject({ skipped: 1, match: 1 })
  expect(await serve.api.settled('POST /rpc transfer', 2)).toMatchObject({ skipped: 2 })
  expect(parse(await serve.api.download('/settings/export')).apis).toEqual([{ name: 'POST /rpc rate', mode: 'read' }])
})

it('the operations in a file are found too', async () => {
  const file = join(scratchFolder(), 'bank.har')
  const sample = (query, data) => ({
    url: '/api',
    method: 'POST',
    requestBody: JSON.stringify({ query }),
    body: JSON.stringify({ data }),
  })
  writeFileSync(file, fileOf('har', [sample('mutation { pay }', { pay: 1 }), sample('query Fee { fee }', { fee: 11 })]))
  const { stdout } = await run(['replay', file, '--candidate', candidate.url, '--json'])
  expect(JSON.parse(stdout).apis).toMatchObject([
    { name: 'POST /api mutation {pay}', counts: { skipped: 1 } },
    { name: 'POST /api query Fee', counts: { match: 1 } },
  ])
  expect(paid.candidate).toBe(0)
})
