import { isIP } from 'node:net'

/**
 * The ioredis options for the TLS of a `rediss://` URL. By itself ioredis sends no server name (SNI), by which hosted
 * services choose the certificate and the database. An IP address may not be sent as one (RFC 6066 §3).
 */
export function redisTls(url: string): { tls?: { servername?: string } } {
  if (!/^rediss:/i.test(url)) return {}
  const { hostname } = new URL(url)
  return { tls: isIP(hostname) || hostname.startsWith('[') ? {} : { servername: hostname.replace(/\.$/, '') } }
}
