import { Command, Option } from 'commander'
import { z } from 'zod'
import { DEFAULT_BUFFER_BYTES, DEFAULT_CAPTURE_BYTES, MAX_CAPTURE_BYTES } from '../../../packages/gateway/observer.js'
import { durationMs, durationSchema } from '../../../packages/model/settings/duration.js'
import { type Origin, parseOrigin } from '../../../packages/model/traffic/origin.js'
import { parseOrExplain, UsageError } from '../../../packages/runtime/usage-error.js'

const MIB = 2 ** 20
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent']

export interface Flag<T> {
  /** What the value is called in the help; absent for a switch. */
  value?: string
  help: string
  fallback?: string
  /** `name` is the flag, for errors. */
  parse(text: string | undefined, name: string): T
}
type Parse<T> = (text: string, name: string) => T
export type Values<F> = { [K in keyof F]: F[K] extends Flag<infer T> ? T : never }

/** A flag that must be given, unless it has a `fallback`. */
export function required<T>(value: string, help: string, parse: Parse<T>, fallback?: string): Flag<T> {
  return {
    value,
    help,
    fallback,
    parse(text = fallback, name) {
      if (text === undefined) throw new UsageError(`${name} ${value} is required: ${help}. Or set ${variableOf(name)}.`)
      return parse(text, name)
    },
  }
}

export function optional<T>(value: string, help: string, parse: Parse<T>): Flag<T | undefined> {
  return { value, help, parse: (text, name) => (text === undefined ? undefined : parse(text, name)) }
}

/** A required flag, for a command that can do without it. */
export function ifGiven<T>(flag: Flag<T>): Flag<T | undefined> {
  return { ...flag, parse: (text, name) => (text === undefined ? undefined : flag.parse(text, name)) }
}

/** A flag with no value. */
export function toggle(help: string): Flag<boolean> {
  return { help, parse: (text = 'false', name) => checked(z.stringbool('must be true or false'))(text, name) }
}

/** Parses the text of a flag with a schema. */
export function checked<T extends z.ZodType>(schema: T): Parse<z.output<T>> {
  return (text, name) => parseOrExplain(schema, text, () => name)
}

/** One of `words`, in any letter case. */
export function oneOf<Word extends string>(...words: Word[]): Parse<Word> {
  return checked(z.string().toLowerCase().pipe(z.enum(words)))
}

export const text: Parse<string> = (value) => value
export const count = (min: number, max: number): Parse<number> =>
  checked(z.coerce.number('must be a number').int().min(min).max(max))
export const port: Parse<number> = count(0, 65_535)
export const duration: Parse<number> = (value, name) => {
  const ms = durationMs(checked(durationSchema)(value, name))
  if (ms < 1 || ms > 86_400_000) throw new UsageError(`${name} must be between 1ms and 1d`)
  return ms
}
export const url = (scheme: RegExp, example: string): Parse<string> =>
  checked(
    z
      .string()
      .refine(
        (value) => scheme.test(value) && URL.canParse(value.replace('@/', '@_/')),
        `must be a URL such as ${example}`,
      ),
  )

function mebibytes(help: string, max: number, fallback: number): Flag<number> {
  return required('MIB', help, (value, name) => count(1, max / MIB)(value, name) * MIB, `${fallback / MIB}`)
}

function variableOf(flag: string): string {
  return `UNDERSTUDY_${flag.slice(2).replaceAll('-', '_').toUpperCase()}`
}

export type Flags = Record<string, Flag<unknown>>

/** A command with these flags, each with its `UNDERSTUDY_*` variable. `run` gets their values, then its arguments. */
export function defineCommand<F extends Flags>(
  name: string,
  summary: string,
  flags: F,
  run: (values: Values<F>, ...args: never[]) => Promise<void>,
): Command {
  const command = new Command(name).description(summary)
  const nameOf = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`
  for (const [key, { value, help, fallback }] of Object.entries(flags)) {
    const notes = [fallback && `default ${fallback}`, variableOf(nameOf(key))].filter(Boolean).join('; ')
    command.addOption(new Option(value ? `${nameOf(key)} <${value}>` : nameOf(key), `${help} (${notes})`))
  }
  return command.action(() => {
    const entries = Object.entries(flags).map(([key, flag]) => {
      const given = command.getOptionValue(key) ?? (process.env[variableOf(nameOf(key))] || undefined)
      return [key, flag.parse(given === undefined ? undefined : String(given), nameOf(key))]
    })
    return run(Object.fromEntries(entries), ...(command.processedArgs as never[]))
  })
}

export const commonFlags = {
  host: required('ADDRESS', 'the address to listen on', text, '127.0.0.1'),
  logLevel: required('LEVEL', 'debug, info, warn, error or silent', oneOf(...LOG_LEVELS), 'info'),
}

export const legacyFlags = {
  legacy: required<Origin>('URL', 'the system in service', parseOrigin),
  rewriteHost: toggle("send legacy its own Host header instead of the client's"),
}

export const proxyFlags = {
  port: required('PORT', 'where clients connect', port, '8080'),
  forwardedFor: toggle("add the client's address to X-Forwarded-For"),
  proxyProtocol: optional('PORT', 'send clients to this port of legacy, with the PROXY protocol', count(1, 65_535)),
  loopbackSource: toggle('let every client look local to a system that listens on loopback'),
  record: optional('FILE', 'also append the captured reads, masked, to this JSON Lines file', text),
  captureLimit: mebibytes('a larger body is proxied and skipped', MAX_CAPTURE_BYTES, DEFAULT_CAPTURE_BYTES),
  bufferLimit: mebibytes('the most that waits for the bus', 4096 * MIB, DEFAULT_BUFFER_BYTES),
}

export const replayFlags = {
  candidate: required<Origin>('URL', 'the system that is to replace legacy', parseOrigin),
  concurrency: required('N', 'the most replays at once', count(1, 10_000), '64'),
  timeout: required('DURATION', 'how long the candidate may take', duration, '10s'),
}

export const liveFlags = {
  maxAge: required('DURATION', 'an older exchange is skipped', duration, '60s'),
  retryRate: required('N', 'the most retries a second, across verifiers', count(1, 1000), '10'),
}
