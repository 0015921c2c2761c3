import { defineCommand } from '../flags/flags.js'
import { allRolesFlags, startAllRoles } from '../roles/all.js'
import { runUntilStopped } from '../roles/lifecycle.js'

const SUMMARY = 'run gateway, verifier and admin API, with nothing to install'

export default defineCommand('serve', SUMMARY, allRolesFlags, async (flags) => {
  await runUntilStopped(flags.logLevel, async (lifecycle) => {
    const { proxy, admin, tokenFile, secretFile } = await startAllRoles(lifecycle, flags)
    lifecycle.log.info({ proxy, admin }, 'Understudy is up')
    // Standard output is often a log too, so the token stays in its file.
    console.log(`Send clients to  ${proxy}`)
    console.log(`Console          ${admin}`)
    console.log(`Admin token      ${tokenFile ? `in the file ${tokenFile}` : 'from UNDERSTUDY_ADMIN_TOKEN'}`)
    if (flags.database && secretFile)
      console.log(
        `For rehearsals, give ${flags.rehearsalUrl ? 'isolate or db-proxy' : 'the candidate'} UNDERSTUDY_SECRET from the file ${secretFile}`,
      )
  })
})
