import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import fs from 'node:fs'
import { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import { isRoot } from './copies.js'

const O_CLOEXEC = 0o2000000
const NAMESPACES = ['--user', '--net', '--mount', '--pid', '--ipc', '--mount-proc', '--keep-caps', '--kill-child']
/** What root keeps, so that a server can own files and change its user. None of these reaches a mount or a network. */
const ROOT_RIGHTS = '+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+net_bind_service'

// Process 1 stays a shell, since it must reap orphans. When it ends, the kernel ends every other process.
const SCRIPT = `set -e
node=$1 build=$2 supervisor=$3 port=$4
shift 4
echo >&4
read -r mapped <&4
exec 4>&-
ip link set lo up
echo 0 > /proc/sys/user/max_user_namespaces
mount --no-mtab -t tmpfs -o mode=755 understudy /dev/shm
env -u NODE_CHANNEL_FD "$node" "$build" /dev/shm "$@"
mount --no-mtab --rbind /dev/shm/root /dev/shm/root
cd /dev/shm/root
mkdir .host
pivot_root . .host
cd /
umount --no-mtab --lazy /.host
rmdir /.host
exec setpriv --no-new-privs --inh-caps=-all --ambient-caps=-all --bounding-set=-all,${ROOT_RIGHTS} \\
  sh -c '"$@"; exit' sh "$node" "$supervisor" "$port" < /dev/null`

export interface Namespaces {
  /** Its messages are the supervisor's. */
  child: ChildProcess
  /** Resolves when no process is left in them, and all of their output has been passed on. */
  ended: Promise<unknown>
}

/**
 * Starts the supervisor in new namespaces, with util-linux. `places` are the folders that the command will use, and
 * `exitPort` is the port in there whose connections this process will take.
 */
export function enterNamespaces(places: string[], exitPort: number): Namespaces {
  closeInheritedDescriptors()
  const outputs = [process.stdout, process.stderr].map(pipeTo)
  const programs = ['build-root.js', 'supervisor.js'].map((name) => fileURLToPath(new URL(name, import.meta.url)))
  const args = [process.execPath, ...programs, String(exitPort), ...places]
  const child = spawn('unshare', [...NAMESPACES, 'sh', '-c', SCRIPT, 'sh', ...args], {
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    stdio: ['ignore', ...outputs.map(({ descriptor }) => descriptor), 'ipc', 'pipe'],
    // A session of its own has no terminal to type into, and no process group in common with anything outside.
    detached: true,
  })
  for (const { descriptor } of outputs) fs.closeSync(descriptor)
  child.on('error', ({ message }) => child.pid ?? console.error(`understudy: ${message}`))

  // The script says when the namespaces exist, and waits for their ids.
  const handshake = child.stdio[4] as Socket
  handshake
    .on('error', () => {})
    .once('data', () => {
      try {
        mapIds(child.pid as number)
        handshake.end('\n')
      } catch (error) {
        console.error(`understudy: ${(error as Error).message}`)
        handshake.end()
      }
    })
  const closed = new Promise((resolve) => child.once('close', resolve))
  return { child, ended: Promise.all([closed, ...outputs.map(({ drained }) => drained)]) }
}

/** Each id stands for itself. Root may map all ids, and anyone else only their own. */
function mapIds(pid: number): void {
  if (!isRoot()) fs.writeFileSync(`/proc/${pid}/setgroups`, 'deny')
  for (const [file, own] of Object.entries({ uid_map: process.getuid?.(), gid_map: process.getgid?.() })) {
    const all = fs.readFileSync(`/proc/self/${file}`, 'utf8').replace(/^ *(\d+) +\d+/gm, '$1 $1')
    fs.writeFileSync(`/proc/${pid}/${file}`, isRoot() ? all : `${own} ${own} 1\n`)
  }
}

/** Node would pass on inherited descriptors with high numbers. Its own are all marked to close on exec. */
function closeInheritedDescriptors(): void {
  for (const descriptor of fs.readdirSync('/proc/self/fd').map(Number)) {
    const info = unlessThrown(() => fs.readFileSync(`/proc/self/fdinfo/${descriptor}`, 'utf8'))
    const flags = info && /^flags:\s*(\d+)/m.exec(info)?.[1]
    if (descriptor > 2 && flags && !(Number.parseInt(flags, 8) & O_CLOEXEC)) fs.closeSync(descriptor)
  }
}

/**
 * The command must not hold the file, socket or terminal behind `destination`. Node's own pipes will not do: they are
 * sockets, with which a server that logs to /dev/stdout fails.
 */
function pipeTo(destination: NodeJS.WriteStream): { descriptor: number; drained: Promise<unknown> } {
  const folder = fs.mkdtempSync(join(tmpdir(), 'understudy-'))
  try {
    const path = join(folder, 'pipe')
    execFileSync('mkfifo', ['-m', '666', path])
    const source = new Socket({
      fd: fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK),
      writable: false,
    })
    const descriptor = fs.openSync(path, fs.constants.O_WRONLY)
    source.pipe(destination, { end: false }).on('error', () => source.destroy())
    return { descriptor, drained: new Promise((resolve) => source.once('close', resolve)) }
  } finally {
    fs.rmSync(folder, { recursive: true })
  }
}
