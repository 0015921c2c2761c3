import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { connect, isIP, isIPv4, type Socket } from 'node:net'
import { networkInterfaces } from 'node:os'
import { connect as connectTls } from 'node:tls'
import { LRUCache } from 'lru-cache'
import { bareHost, type Origin } from '../model/traffic/origin.js'
import { borrowBuffer } from '../runtime/buffer-pool.js'

const CONNECT_MS = 10_000
/** How long one of several addresses may take before the next is tried. */
const ATTEMPT_MS = 1000
const ADDRESSES_MS = 5000
const READ_BYTES = 256 * 1024

export interface DialOptions {
  /** The port on which the system expects the PROXY protocol. */
  proxyProtocol?: number
  /** Connects to a system on loopback from loopback, whoever the client is. */
  loopbackSource?: boolean
}

export interface Dialled {
  socket: Socket
  /** The socket was bound to a source address. Its port is then of no use to any other while it lingers in TIME_WAIT. */
  isBound: boolean
}

type Client = Partial<Pick<Socket, 'remoteAddress' | 'localAddress' | 'remotePort' | 'localPort'>>

/**
 * Opens a connection on behalf of `client`. With `received`, what the system sends goes there and not to the stream, in
 * buffers that it may keep or give to `returnBuffer`.
 */
export type Dial = (client: Client, received?: (chunk: Buffer) => void) => Promise<Dialled>

export function dialler(system: Origin, { proxyProtocol, loopbackSource }: DialOptions): Dial {
  const hostname = bareHost(system.hostname)
  const isTls = system.origin.startsWith('https:')
  const port = proxyProtocol ?? Number(system.port || (isTls ? 443 : 80))
  const addresses = new LRUCache<string, string[]>({
    max: 1,
    ttl: ADDRESSES_MS,
    fetchMethod: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
  })
  // Reading into one buffer and copying out costs less than the buffer and the stream events that Node makes for each read.
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES)

  async function open(
    host: string,
    timeout: number,
    client: Client,
    received?: (chunk: Buffer) => void,
  ): Promise<Dialled> {
    const localAddress = loopbackSource ? undefined : sourceFor(client, host)
    const callback = (length: number): boolean => {
      const chunk = borrowBuffer(length)
      buffer.copy(chunk, 0, 0, length)
      received?.(chunk)
      return true
    }
    const onread = received && !isTls ? { buffer, callback } : undefined
    let socket = connect({ host, port, localAddress, onread, allowHalfOpen: true, noDelay: true })
    const timer = setTimeout(
      () => socket.destroy(Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' })),
      timeout,
    )
    try {
      await once(socket, 'connect')
      if (proxyProtocol) socket.write(proxyLine(client))
      if (!isTls) return { socket, isBound: localAddress !== undefined }
      socket = connectTls({ socket, host: hostname, servername: isIP(hostname) ? undefined : hostname })
      await once(socket, 'secureConnect')
      return { socket: received ? socket.on('data', received) : socket, isBound: false }
    } finally {
      clearTimeout(timer)
    }
  }

  return async (client, received) => {
    const hosts = isIP(hostname) ? [hostname] : await addresses.forceFetch(hostname)
    for (const host of hosts.slice(0, -1)) {
      const dialled = await open(host, ATTEMPT_MS, client, received).catch(() => undefined)
      if (dialled) return dialled
    }
    return open(hosts.at(-1) as string, CONNECT_MS, client, received)
  }
}

/** A socket that listens on both families gives an IPv4 address in the form of IPv6. */
export function plainAddress(address = ''): string {
  return address.replace(/^::ffff:(?=\d+\.)/, '')
}

export function isLoopback(address: string): boolean {
  return /^(127\.|::1?$|0\.0\.0\.0$)/.test(address)
}

/**
 * The address from which to connect to `host`, so that a system on loopback does not take a remote client for a local
 * one. Undefined if the system's own choice will do.
 */
function sourceFor(client: Client, host: string): string | undefined {
  const remote = plainAddress(client.remoteAddress)
  if (!isLoopback(host) || remote === '127.0.0.1' || remote === '::1') return undefined
  const fits = (address: string): boolean => isIP(address) === isIP(host) && !/^fe80:/i.test(address)
  const own = isLoopback(remote) ? remote : plainAddress(client.localAddress)
  if (fits(own)) return own
  const outward = Object.values(networkInterfaces())
    .flat()
    .find((each) => each && !each.internal && fits(each.address))
  if (outward) return outward.address
  if (isIPv4(host)) return '127.0.0.2'
  throw Object.assign(new Error('This machine has no IPv6 address but loopback'), { code: 'EADDRNOTAVAIL' })
}

/** Version 1 of the PROXY protocol. */
function proxyLine({ remoteAddress, localAddress, remotePort, localPort }: Client): string {
  const [from, to] = [remoteAddress, localAddress].map((address) => plainAddress(address).replace(/%.*/, ''))
  return from && to ? `PROXY TCP${isIP(from)} ${from} ${to} ${remotePort} ${localPort}\r\n` : 'PROXY UNKNOWN\r\n'
}
