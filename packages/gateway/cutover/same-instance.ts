import { lookup } from 'node:dns/promises'
import { bareHost, type Origin } from '../../model/traffic/origin.js'

/** Whether two URLs may be one server under two names. A name that does not resolve may be anything. */
export async function mayBeOneInstance(a: Origin, b: Origin): Promise<boolean> {
  if (a.port !== b.port) return false
  const addressesOf = async ({ hostname }: Origin): Promise<string[]> => {
    const found = await lookup(bareHost(hostname), { all: true })
    return found.map(({ address }) => (/^(127\.|::1$|0\.0\.0\.0$)/.test(address) ? 'loopback' : address))
  }
  return Promise.all([addressesOf(a), addressesOf(b)]).then(
    ([ours, theirs]) => ours.some((address) => theirs.includes(address)),
    () => true,
  )
}
