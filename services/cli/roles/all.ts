import { randomUUID } from 'node:crypto'
import { MessageChannel } from 'node:worker_threads'
import { portSubscribe } from '../../../packages/bus/in-process.js'
import { localCoordination } from '../../../packages/coordination/in-process/coordination.js'
import { localTurns } from '../../../packages/coordination/in-process/turns.js'
import { superviseEmbeddedStore } from '../../../packages/store/embedded/supervisor.js'
import { relaySettings } from '../../../packages/store/settings/relay.js'
import type { Store } from '../../../packages/store/store.js'
import { gatewayMetrics } from '../../sidecar/metrics.js'
import { startVerifier } from '../../verifier/verifier.js'
import {
  commonFlags,
  legacyFlags,
  liveFlags,
  proxyFlags,
  replayFlags,
  required,
  text,
  type Values,
} from '../flags/flags.js'
import { adminToken, keysFromEnvironment } from '../flags/secrets.js'
import { databaseFlags, rehearsalFlags, rehearsalOptions } from '../flags/writes.js'
import { adminFlags, prepareAdmin } from './admin.js'
import { openDataFolder } from './data-folder.js'
import type { Lifecycle } from './lifecycle.js'
import { startProxyThread } from './sidecar.js'
import { openVerifiedDatabase } from './verified-database.js'
import { verifierLimits } from './wiring.js'

export const allRolesFlags = {
  ...legacyFlags,
  ...replayFlags,
  ...proxyFlags,
  ...adminFlags,
  data: required('DIR', 'where verdicts, settings and generated secrets are kept', text, '.understudy'),
  ...liveFlags,
  ...databaseFlags,
  ...rehearsalFlags,
  ...commonFlags,
}

export interface AllRoles {
  proxy: string
  admin: string
  store: Store
  token: string
  /** Where the token is kept, if it was generated. */
  tokenFile?: string
  /** The same for the secret, which a candidate needs for rehearsals. */
  secretFile?: string
}

/** Gateway, verifier and admin API in one process, with the in-process bus and the embedded store. */
export async function startAllRoles(lifecycle: Lifecycle, flags: Values<typeof allRolesFlags>): Promise<AllRoles> {
  const { log, registry, manage } = lifecycle
  const { UNDERSTUDY_SECRET: givenSecret, UNDERSTUDY_ADMIN_TOKEN: givenToken } = process.env
  // All input is validated before anything is written.
  const startAdmin = prepareAdmin(flags)
  const rehearse = rehearsalOptions(flags, flags.database !== undefined, '--database')
  if (givenSecret) keysFromEnvironment()
  if (givenToken) adminToken()

  const folder = manage(await openDataFolder(flags.data))
  const { value: secret, file: secretFile } = givenSecret ? { value: givenSecret } : await folder.secret('secret')
  const generated = givenToken ? undefined : await folder.secret('admin-token')
  const token = adminToken(generated?.value)
  const keys = keysFromEnvironment(secret)

  const store = manage(await superviseEmbeddedStore(folder, log))
  const channel = randomUUID()
  const coordination = manage(localCoordination(channel))
  const relay = manage(relaySettings({ store, coordination, log, verifyDiscovered: true }))
  const bus = new MessageChannel()
  const parts = { store, relay, coordination, keys, log, registry }
  const writes = {
    turns: manage(localTurns(channel)),
    database: flags.database ? openVerifiedDatabase(lifecycle, flags.database) : undefined,
  }
  const verifier = manage(
    startVerifier({ ...flags, ...verifierLimits(flags), ...parts, ...writes, subscribe: portSubscribe(bus.port1) }),
  )

  let gateway: string | undefined
  const checks = (): Record<string, boolean> => ({
    store: store.isUp() && relay.storeReady() && verifier.isRecording(),
    verifier: verifier.ready(),
    proxy: gateway !== undefined,
  })
  const admin = await startAdmin(lifecycle, { ...parts, token, checks, gateway: () => gateway })

  const limits = { captureBytes: flags.captureLimit, bufferBytes: flags.bufferLimit }
  const proxy = manage(await startProxyThread({ ...flags, ...limits, bus: bus.port2, channel, secret, rehearse }))
  gatewayMetrics(registry, proxy.stats)
  gateway = proxy.url
  manage({ close: store.beginClosing })
  return { proxy: proxy.url, admin, store, token, tokenFile: generated?.file, secretFile }
}
