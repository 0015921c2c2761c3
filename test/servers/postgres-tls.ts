import { chmodSync, chownSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { scratchFolder } from '../harness/command.js'
import { selfSignedCertificate } from './certificate.js'
import { startPostgres, UNPRIVILEGED } from './postgres.js'

/** A server with a certificate for 127.0.0.1, and the paths of that and its key. `rules` are lines of pg_hba.conf. */
export async function startPostgresWithTls(rules: string) {
  const tls = selfSignedCertificate('IP:127.0.0.1')
  const folder = scratchFolder()
  chmodSync(folder, 0o755)
  const [cert, key, hba] = ['cert.pem', 'key.pem', 'hba.conf'].map((name) => join(folder, name))
  writeFileSync(cert, tls.cert)
  writeFileSync(key, tls.key, { mode: 0o600 })
  // The server, which does not run as root, must own its key.
  if (UNPRIVILEGED) chownSync(key, UNPRIVILEGED.uid, UNPRIVILEGED.gid)
  writeFileSync(hba, `host all postgres all trust\n${rules}`)
  const settings = { hba_file: hba, ssl: 'on', ssl_cert_file: cert, ssl_key_file: key, ssl_ca_file: cert }
  return { server: await startPostgres(settings), cert, key }
}
