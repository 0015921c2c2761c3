import { execFileSync } from 'node:child_process'

/** A new private key and a self-signed certificate for these names, as PEM. */
export function selfSignedCertificate(names = 'IP:127.0.0.1,DNS:localhost'): { key: string; cert: string } {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=${names}`
  const pem = execFileSync('openssl', [...request.split(' '), '-keyout', '-'], { encoding: 'utf8', stdio: 'pipe' })
  const split = pem.indexOf('-----BEGIN CERTIFICATE')
  return { key: pem.slice(0, split), cert: pem.slice(split) }
}
