import type { Command, Redis } from 'ioredis'
import type { Destination } from '../../rehearsal/outbound.js'
import { wordSet } from '../../runtime/word-set.js'
import { intercept, loadedModules } from '../intercept.js'
import { currentRole, restriction } from '../role.js'
import { blockUnlessAllowed, destinationIn, peerOf } from './destinations.js'

/** Commands that change no data, including those with which a client sets up its connection. */
const HARMLESS = wordSet(
  `auth hello select ping echo info time quit readonly asking multi exec discard watch unwatch
  subscribe unsubscribe psubscribe punsubscribe ssubscribe sunsubscribe
  get mget getrange getbit bitcount strlen exists type ttl pttl keys scan dbsize
  hget hmget hgetall hkeys hvals hlen hexists hstrlen hscan lrange lindex llen lpos
  smembers sismember smismember scard sinter sunion sdiff srandmember sscan
  zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zscore zmscore zrank zrevrank zcard zcount zscan
  xrange xrevrange xread xlen geopos geodist geosearch eval_ro evalsha_ro fcall_ro json.get json.mget ft.search`,
)
const HARMLESS_SUBCOMMAND =
  /^(client (id|info|setinfo|setname|getname|tracking|caching|maint_notifications)|cluster (info|slots|shards|nodes))$/
/** The server answers this with an error, and aborts a transaction that holds it. */
const UNKNOWN_COMMAND = '*1\r\n$7\r\nBLOCKED\r\n'
const PACKAGE = /^(.*[\\/]node_modules[\\/](?:ioredis|@redis[\\/]client))[\\/]/

/** The folders of the copies of ioredis and node-redis whose commands are checked. */
const guarded = new Set<string>()
const seen = new WeakSet<object>()
/** ioredis passes a command in again after it has reconnected, in whichever context that happened. */
const accepted = new WeakSet<Command>()

interface NodeRedisClient {
  options?: { url?: string; socket?: { host?: string; port?: number; path?: string } }
}

/** The node-redis client whose method is running. Its queue of commands does not know where they go. */
let sender: NodeRedisClient | undefined

/**
 * Refuses the Redis commands that write, one by one. Closing the socket would not do: these clients keep a command
 * until they have connected again, so its caller would hang. Call this again when more copies may have been loaded.
 */
export function guardRedis(): void {
  for (const { exports, filename, loaded } of loadedModules('redis')) {
    const folder = loaded && PACKAGE.exec(filename)?.[1]
    const { prototype } = (folder && (exports?.default ?? exports)) || {}
    if (!folder || !prototype || seen.has(prototype)) continue
    if (/client[\\/]index\.js$/.test(filename)) trackSender(prototype)
    else if (/client[\\/]commands-queue\.js$/.test(filename)) guardQueue(prototype, folder)
    else if (prototype.sendCommand && Object.hasOwn(exports, 'Cluster')) guardIoredis(prototype, folder)
    else continue
    seen.add(prototype)
  }
}

/** Whether `file` is part of a Redis client whose commands are checked, so that its sockets need not be. */
export function isGuardedRedisClient(file: string): boolean {
  return guarded.has(PACKAGE.exec(file)?.[1] ?? '')
}

function refusal(commands: unknown[][], destination: () => Destination): Error | undefined {
  const scope = restriction()
  if (!scope || commands.every(isHarmless)) return undefined
  return blockUnlessAllowed(scope, destination())
}

function isHarmless([name, first]: unknown[]): boolean {
  const command = String(name).toLowerCase()
  return HARMLESS.has(command) || HARMLESS_SUBCOMMAND.test(`${command} ${String(first).toLowerCase()}`)
}

function guardIoredis(prototype: object, folder: string): void {
  guarded.add(folder)
  intercept<Redis>(prototype, 'sendCommand', ({ stream, options }, args, proceed) => {
    const [command, pipeline] = args as [Command, unknown]
    const destination = (): Destination => (stream ? peerOf(stream) : destinationIn([options]))
    const isAccepted = currentRole() !== 'rehearsing' && accepted.has(command)
    const error = !isAccepted && refusal([[command.name, command.args[0]]], destination)
    if (!error) {
      accepted.add(command)
      return proceed(...args)
    }
    // A handler that does not await its command must not bring the process down.
    command.promise.catch(() => {})
    command.reject(error)
    if (!pipeline) return command.promise
    // A pipeline is sent only when it has all its commands.
    command.toWritable = () => UNKNOWN_COMMAND
    return proceed(...args)
  })
}

function trackSender(prototype: object): void {
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (typeof value !== 'function' || name === 'constructor') continue
    intercept<NodeRedisClient>(prototype, name, (client, args, proceed) => {
      const outer = sender
      sender = client
      try {
        return proceed(...args)
      } finally {
        sender = outer
      }
    })
  }
}

function guardQueue(prototype: object, folder: string): void {
  guarded.add(folder)
  intercept(prototype, 'addCommand', (_, args, proceed) => {
    const error = refusal([args[0] as unknown[]], addressOfSender)
    return error ? Promise.reject(error) : proceed(...args)
  })
  if (!('addBatch' in prototype)) return
  intercept(prototype, 'addBatch', (_, args, proceed) => {
    const commands = (args[0] as { args: unknown[] }[]).map((command) => command.args)
    const error = refusal(commands, addressOfSender)
    return error ? commands.map(() => Promise.reject(error)) : proceed(...args)
  })
}

function addressOfSender(): Destination {
  const { url, socket } = sender?.options ?? {}
  const { hostname, port } = url && URL.canParse(url) ? new URL(url) : { hostname: '', port: '' }
  if (socket?.path) return { host: socket.path }
  return { host: socket?.host ?? (hostname || 'localhost'), port: socket?.port ?? (port || 6379) }
}
