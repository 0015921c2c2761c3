import { expect, it } from 'vitest'
import { netChanges } from './net-changes.js'

const table = (key) => ({ name: 't', key, columns: [{ name: 'id' }, { name: 'v' }], foreignKeys: [] })
const row = (id, v) => ({ id, v })

it('folds a chain of updates into one change, in whatever order its versions come', () => {
  const versions = { removed: [row('1', 'b'), row('1', 'a')], added: [row('1', 'c'), row('1', 'b')] }
  expect(netChanges({ table: table(['id']), ...versions })).toEqual([
    { table: 't', key: { id: '1' }, before: row('1', 'a'), after: row('1', 'c') },
  ])
})

it('counts equal rows of a table without a key, and tells null from its name', () => {
  const versions = {
    removed: [row('1', null), row('1', null), row('1', null)],
    added: [row('1', null), row('1', 'null')],
  }
  expect(netChanges({ table: table([]), ...versions })).toEqual([
    { table: 't', key: {}, before: row('1', null) },
    { table: 't', key: {}, before: row('1', null) },
    { table: 't', key: {}, after: row('1', 'null') },
  ])
})
