import { once } from 'node:events'
import type { AddressInfo, Server } from 'node:net'
import { UsageError } from '../runtime/usage-error.js'

export interface Address {
  host: string
  /** 0 picks a free one. */
  port: number
}

/** Listens, and gives the URL. `flag` names the port's setting, for the error. */
export async function listen(server: Server, { host, port }: Address, flag: string): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening')
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'EADDRINUSE') throw new UsageError(`Port ${port} is in use. Choose another with ${flag}.`)
    if (code === 'EACCES') throw new UsageError(`Port ${port} needs privileges. Choose one above 1023 with ${flag}.`)
    throw new UsageError(`Cannot listen on ${host} (${code}). Give --host an address of this machine.`)
  }
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`
}
