import { expect, it } from 'vitest'
import { suspectsIn } from './bypass.js'

const [PROXY, INSTANCE, LEGACY] = ['192.0.2.1', '192.0.2.2', '192.0.2.3']

it.each([
  ["the instance's own role, from anywhere", { role: 'instance', address: LEGACY }, INSTANCE, 'certain'],
  ["any role from the instance's host", { role: 'app', address: INSTANCE }, `::ffff:${INSTANCE}`, 'certain'],
  ['a host that the instance shares with the proxy', { role: 'app', address: PROXY }, '127.0.0.1', 'possible'],
  ['an address that is hidden', { role: 'app', address: null }, INSTANCE, 'possible'],
  ['another role from another host', { role: 'app', address: LEGACY }, INSTANCE, undefined],
  ["the proxy's host, if the instance is elsewhere", { role: 'app', address: PROXY }, INSTANCE, undefined],
])('weighs a direct connection with %s', (_, peer, address, expected) => {
  const survey = { ownAddress: PROXY, peers: [{ pid: 1, ...peer }] }
  const suspects = suspectsIn(survey, { role: 'instance', addresses: [address] })
  expect(Object.keys(suspects).find((kind) => suspects[kind].length > 0)).toBe(expected)
})
