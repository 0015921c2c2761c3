import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { type ConnectionOptions, checkServerIdentity, type PeerCertificate } from 'node:tls'
import { UsageError } from '../../runtime/usage-error.js'

/** A way to connect: with TLS and these options, or without it. */
export type Transport = ConnectionOptions | false

/** `no-verify` is node-postgres's own. */
const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify']
const SSL_PARAMETER: Record<string, string> = { true: 'verify-full', 1: 'verify-full', false: 'disable', 0: 'disable' }
const PARAMETERS = /^(ssl|sslmode|sslrootcert|sslcert|sslkey|sslpassword|sslcrl|uselibpqcompat)(=|$)/
const DEFAULT_FILES = {
  sslrootcert: 'root.crt',
  sslcrl: 'root.crl',
  sslcert: 'postgresql.crt',
  sslkey: 'postgresql.key',
}

/** The URL without its TLS parameters, which `pg` reads differently from psql. */
export function withoutTls(url: string): string {
  return url.replace(/(?<=\?).*/, (query) =>
    query
      .split('&')
      .filter((parameter) => !PARAMETERS.test(parameter))
      .join('&'),
  )
}

/** The ways to connect that psql would try for this URL and environment, in its order. */
export function transportsFor(url: string, host: string): Transport[] {
  const query = new URLSearchParams(/\?(.*)/.exec(url)?.[1]?.replaceAll('+', '%2B'))
  const ssl = query.get('ssl')?.toLowerCase()
  if (ssl && !query.get('sslmode')) query.set('sslmode', SSL_PARAMETER[ssl] ?? ssl)
  const setting = (name: string): string | undefined =>
    query.getAll(name).at(-1) || process.env[`PG${name.toUpperCase()}`] || undefined
  const system = setting('sslrootcert') === 'system'
  const mode = setting('sslmode')?.trim().toLowerCase() ?? (system ? 'verify-full' : 'prefer')
  if (!MODES.includes(mode)) {
    throw new UsageError(`sslmode (or PGSSLMODE) is "${mode}", and must be one of ${MODES.slice(0, -1).join(', ')}`)
  }
  if (mode === 'disable' || host.startsWith('/')) return [false]
  if (system && mode !== 'verify-full') throw new UsageError('sslrootcert=system needs sslmode=verify-full')

  function file(name: keyof typeof DEFAULT_FILES): Buffer | undefined {
    const path = setting(name) ?? join(homedir(), '.postgresql', DEFAULT_FILES[name])
    return existsSync(path) ? readFileSync(path) : undefined
  }

  const verifies = mode.startsWith('verify')
  const ca = system || mode === 'no-verify' ? undefined : file('sslrootcert')
  if (verifies && !ca && !system && setting('sslrootcert')) {
    throw new UsageError(`The file in sslrootcert (or PGSSLROOTCERT) does not exist: ${setting('sslrootcert')}`)
  }
  const cert = file('sslcert')
  const tls: ConnectionOptions = {
    ca,
    crl: ca && file('sslcrl'),
    cert,
    key: cert && file('sslkey'),
    passphrase: setting('sslpassword'),
    // With a root certificate, every mode checks the chain.
    rejectUnauthorized: verifies || ca !== undefined,
    // Anyone can get a certificate from the system's authorities, so those prove nothing without the host's name.
    checkServerIdentity: ca && mode !== 'verify-full' ? () => undefined : checkHost,
  }
  if (setting('sslnegotiation') === 'direct') return [tls]
  return mode === 'allow' ? [false, tls] : mode === 'prefer' ? [tls, false] : [tls]
}

/** Unlike Node.js, psql also accepts an IP address as the common name, if the certificate lists no address. */
function checkHost(host: string, certificate: PeerCertificate): Error | undefined {
  const isNamed = !certificate.subjectaltname && certificate.subject?.CN === host
  return isNamed ? undefined : checkServerIdentity(host, certificate)
}

const NO_TLS = 'The server does not support SSL connections'
const CHAIN = /CERT|^UNABLE_TO_|^INVALID_CA$|^CRL_/

/** Whether the server has no TLS, or `pg_hba.conf` has no line for this transport. Another may then do better. */
export function isWrongTransport({ message, code }: NodeJS.ErrnoException): boolean {
  return message === NO_TLS || (code === '28000' && /pg_hba\.conf/.test(message)) || /^SSL required/.test(message)
}

/** Whether TLS could not be set up. */
export function isTlsFailure({ message, code = '' }: NodeJS.ErrnoException): boolean {
  return /^ERR_(SSL|TLS|OSSL)_|^EPROTO$/.test(code) || CHAIN.test(code) || /\b(SSL|TLS) connection/.test(message)
}

/** Gives an error that names the setting to change, if TLS is the cause. `transports` are those that were tried. */
export function explainTls(error: NodeJS.ErrnoException, transports: Transport[]): Error {
  const { message, code = '' } = error
  const explained = (fix: string): Error => new UsageError(`${message.trim()}. ${fix}`, { cause: error })
  if (message === NO_TLS)
    return explained('sslmode (or PGSSLMODE) demands TLS: switch it on at the server, or use sslmode=prefer')
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return explained("Connect by a name that is in the server's TLS certificate, or use sslmode=verify-ca")
  }
  if (/client certificate/.test(message) || /ALERT_(CERTIFICATE|UNKNOWN_CA|BAD_CERT)|^ERR_OSSL_/.test(code)) {
    return explained('Check the TLS client certificate and its key, in sslcert, sslkey and sslpassword')
  }
  if (CHAIN.test(code)) {
    return explained(
      "The server's TLS certificate is not trusted: it must be valid, and signed by the authority in sslrootcert",
    )
  }
  if (isWrongTransport(error) && transports.length === 1) {
    return explained(
      `The server may accept this role only ${transports[0] ? 'without' : 'with'} TLS: check sslmode (or PGSSLMODE)`,
    )
  }
  return error
}
