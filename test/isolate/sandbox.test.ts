import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { launch, MAIN, ROOT, run, scratchFolder } from '../harness/command.js'
import { startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort } from '../servers/index.js'
import { isolating } from './rig.js'

// The proxy connects only when it is used, and nothing here uses it for SQL.
const DATABASE = `postgres://app:p%40ss@127.0.0.1:${await freePort()}/ledger?sslmode=disable&schema=books`
const shell = (script, flags?) => isolating(DATABASE, ['sh', '-c', script], flags)
const isRoot = process.getuid?.() === 0
const USER = 54321

/** Under root, `understudy` as an ordinary user, who reaches it and Node.js through mounts of their own. */
function asOrdinaryUser() {
  if (!isRoot) return undefined
  const folder = scratchFolder()
  fs.chmodSync(folder, 0o755)
  fs.mkdirSync(join(folder, 'project'))
  fs.writeFileSync(join(folder, 'node'), '')
  const script = `mount -n --bind "$1" "$0/project" && mount -n --bind "$2" "$0/node" && shift 2 &&
    exec setpriv --reuid ${USER} --regid ${USER} --clear-groups "$0/node" "$0/project/dist/services/cli/main.js" "$@"`
  return ['unshare', '--mount', 'sh', '-c', script, folder, ROOT, process.execPath]
}

async function listening(address) {
  const server = createServer((socket) => {
    server.calls++
    socket.destroy()
  })
  await once(Object.assign(server, { calls: 0 }).listen(address), 'listening')
  onTestFinished(() => server.close())
  return server
}

describeWith(['unshare'], 'understudy isolate', () => {
  describe.each(isRoot ? ['root', 'an ordinary user'] : ['an ordinary user'])('run by %s', (who) => {
    /** A working folder with an awkward name, inside one that belongs to whoever runs the tests. */
    function workplace() {
      const parent = scratchFolder()
      const cwd = join(parent, 'my app, v1:2')
      fs.chmodSync(parent, 0o755)
      fs.mkdirSync(join(cwd, 'log'), { recursive: true })
      for (const name of ['log/app.log', 'old']) fs.writeFileSync(join(cwd, name), 'before\n')
      if (isRoot) {
        for (const name of ['', 'old']) fs.chownSync(join(cwd, name), USER, USER)
        for (const name of ['log', 'log/app.log']) fs.chownSync(join(cwd, name), USER, 0)
      }
      return { cwd, program: who === 'root' ? undefined : asOrdinaryUser() }
    }

    it('lets the command write where it could before, and keeps none of it', async () => {
      const place = workplace()
      const elsewhere = ['/tmp', '/var/tmp', '/dev/shm'].map((folder) => `${folder}/understudy-test-${process.pid}`)
      const script = `set -e; echo after >> log/app.log; rm old; mkdir -p tmp/pids; echo 1 > tmp/pids/server.pid
        for file in ${elsewhere.join(' ')}; do echo x > $file; done
        cat log/app.log tmp/pids/server.pid; ls; id -u; echo logged >> /dev/stdout`
      const { code, stdout } = await run(shell(script), place)
      const uid = place.program ? USER : process.getuid()
      expect([code, stdout]).toEqual([0, `before\nafter\n1\nlog\ntmp\n${uid}\nlogged\n`])
      expect(fs.readdirSync(place.cwd, { recursive: true }).sort()).toEqual(['log', 'log/app.log', 'old'])
      expect(fs.readFileSync(join(place.cwd, 'log/app.log'), 'utf8')).toBe('before\n')
      expect(elsewhere.filter(fs.existsSync)).toEqual([])
    })

    it('leaves no way out by a port, a Unix socket, a pipe or a descriptor, and cannot be undone', async () => {
      const { cwd, program = [process.execPath, MAIN] } = workplace()
      const [path, pipe, file] = ['socket', 'pipe', 'old'].map((name) => join(cwd, name))
      const abstract = `understudy-test-${process.pid}`
      const addresses = [{ host: '127.0.0.1', port: await freePort() }, { path }, { path: `\0${abstract}` }]
      const servers = await Promise.all(addresses.map(listening))
      execFileSync('mkfifo', [pipe])
      for (const each of [path, pipe]) fs.chmodSync(each, 0o777)
      const reader = fs.openSync(pipe, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)
      onTestFinished(() => fs.closeSync(reader))
      fs.writeFileSync(
        join(cwd, 'try.cjs'),
        `const fs = require('fs'), { execSync } = require('child_process')
        const attempts = {
          ...${JSON.stringify(addresses)}.map((to) => () => require('events').once(require('net').connect(to), 'connect')),
          pipe: () => fs.writeFileSync('pipe', 'x', { flag: fs.constants.O_WRONLY | fs.constants.O_NONBLOCK }),
          descriptor: () => fs.writeSync(100, 'x'),
          ...Object.fromEntries(process.argv.slice(2).map((command) => [command, () => execSync(command, { stdio: 'ignore' })])),
        }
        Promise.all(Object.entries(attempts).map(async ([name, attempt]) => (await attempt(), name)).map((each) => each.catch(() => [])))
          .then((succeeded) => process.stdout.write(succeeded.flat().join(), process.exit))`,
      )
      const withDescriptor = ['bash', '-c', 'exec 100>> "$0" && exec "$@"', file]
      const undoing = [
        'umount -n -l /tmp',
        'mount -n -o remount,bind,rw /proc',
        'ip link set lo down',
        'unshare -r true',
      ]
      const node = program[0] === 'unshare' ? join(program[5], 'node') : process.execPath
      const inside = await run(isolating(DATABASE, [node, 'try.cjs', 'true', ...undoing]), {
        cwd,
        program: [...withDescriptor, ...program],
        env: { PATH: `${process.env.PATH}:/usr/sbin` },
      })
      expect([inside.stdout, servers.map(({ calls }) => calls)]).toEqual(['true', [0, 0, 0]])
      expect(fs.readFileSync(file, 'utf8')).toBe('before\n')

      const outside = await run(['try.cjs'], { cwd, program: [...withDescriptor, process.execPath] })
      expect(outside.stdout).toBe('0,1,2,pipe,descriptor')
    })
  })

  it('gives the command its variables, and none of the secrets', async () => {
    const { stdout } = await run(isolating(DATABASE, ['env'], ['--app-port', '8000']), {
      env: { KEPT: 'yes', NO_PROXY: '*', PGHOSTADDR: '127.0.0.1' },
    })
    expect(stdout.split('\n')).toEqual(
      expect.arrayContaining([
        'KEPT=yes',
        'PORT=8000',
        'DATABASE_URL=postgresql://app:p%40ss@127.0.0.1:6432/ledger?schema=books',
        'PGPASSWORD=p@ss',
        'https_proxy=http://127.0.0.1:6432',
      ]),
    )
    expect(stdout).not.toMatch(/^(UNDERSTUDY_|NO_PROXY|PGHOSTADDR)/m)
  })

  it('passes signals in and the exit status out', async () => {
    const running = launch(
      shell('trap "echo reloaded" HUP; trap "exit 7" TERM; echo ready; while :; do sleep 0.1; done'),
    )
    await running.printed(/^ready/)
    running.child.kill('SIGHUP')
    await running.printed(/reloaded/)
    expect(await running.stop()).toBe(7)
  })

  it.each(['SIGINT', 'SIGKILL'])('leaves no process behind after %s', async (signal) => {
    const seconds = `600.${process.pid}`
    const count = () =>
      fs.readdirSync('/proc').filter((pid) => {
        try {
          return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `sleep\0${seconds}\0`
        } catch {
          return false
        }
      }).length
    const running = launch(shell(`setsid sleep ${seconds} & sleep ${seconds}`))
    await expect.poll(count).toBe(2)
    await running.stop(signal)
    expect(running.child.signalCode).toBe(signal)
    await expect.poll(count).toBe(0)
  })

  it('says that a command is missing', async () => {
    const { code, stderr } = await run(isolating(DATABASE, ['no-such-candidate']))
    expect([code, stderr]).toEqual([127, expect.stringContaining('no-such-candidate was not found')])
  })

  it('refuses where namespaces are not allowed, as in its own sandbox, and names the alternative', async () => {
    const inner = [process.execPath, MAIN, ...shell('echo started')]
    const { code, stdout, stderr } = await run(isolating(DATABASE, inner))
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(/was not started.*--rehearsal-contained/)])
  })

  it('leads to nothing but a database proxy', async () => {
    const other = await startSystem()
    onTestFinished(other.close)
    const { code, stdout, stderr } = await run(shell('echo started', ['--db-proxy', other.url]))
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringContaining('is something else')])
  })
})
