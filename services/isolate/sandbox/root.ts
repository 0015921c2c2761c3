import { spawnSync } from 'node:child_process'
import fs, { type Stats } from 'node:fs'
import { hostname } from 'node:os'
import { dirname, join, relative } from 'node:path'
import { isWithin } from '../../../packages/runtime/paths.js'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import { copyAttributes, isRoot, MAX_COPY_BYTES, mayAccess, namesIn, writablePaths } from './copies.js'
import { fstabLine, type Mount, readMounts } from './mounts.js'

/** The kernel's folders, which are made anew, and those in which container engines keep thousands of mounts. */
const LEFT_EMPTY = /^\/(proc|sys|dev|(run|var\/lib)\/(docker|containerd|containers|kubelet))$/
const KERNEL_TYPES = /^(autofs|binfmt_misc|bpf|cgroup2?|debugfs|devpts|devtmpfs|mqueue|nsfs|proc|rpc_pipefs|sysfs)$/
const DEVICES = ['null', 'zero', 'full', 'random', 'urandom']
const DEVICE_LINKS = {
  fd: '/proc/self/fd',
  stdin: '/proc/self/fd/0',
  stdout: '/proc/self/fd/1',
  stderr: '/proc/self/fd/2',
  ptmx: 'pts/ptmx',
}
/** Where applications keep logs, caches and pid files, apart from their own folder. */
const USUAL_PLACES = [
  '/var/log',
  '/var/tmp',
  '/var/cache',
  '/var/lib',
  '/var/spool',
  '/var/www',
  '/run',
  '/srv',
  '/opt',
]

interface Plan {
  /** A folder in memory, which holds the new root and all that is written to it. */
  stage: string
  root: string
  host: Map<string, Mount>
  /** Paths that must be there even if a folder above them cannot be listed. */
  needed: string[]
  /** For each folder that gets an overlay, the folder that takes its changes. */
  uppers: Map<string, string>
  mounts: (Mount & { source: string })[]
}

/**
 * Builds a copy-on-write view of the whole file system in `stage`/root. Through an overlay, a Unix socket or a named
 * pipe is a file of the same name with nobody at its other end. `places` are the folders that the command will use,
 * the working folder first. Gives the folders that could not be shown, and so are empty.
 */
export function buildRoot(stage: string, places: string[]): string[] {
  const needed = existing(places)
  const root = join(stage, 'root')
  const plan: Plan = { stage, root, host: readMounts(), needed, uppers: new Map(), mounts: [] }
  show(plan, '/', plan.host.get('/'))
  addKernelFolders(plan)
  if (!isRoot()) {
    const searched = existing([...places.slice(0, 1), ...USUAL_PLACES])
    for (const path of [...needed, ...searched.flatMap(writablePaths)]) unlessThrown(() => copyAhead(plan, path))
  }
  addHostName(plan)
  return mountAll(plan)
}

function existing(paths: string[]): string[] {
  return paths.flatMap((path) => unlessThrown(() => fs.realpathSync(path)) ?? [])
}

/** Makes `path` appear in the new root. `around` is the mount that its folder is on. */
function show(plan: Plan, path: string, around: Mount | undefined): void {
  const mount = plan.host.get(path) ?? around
  const target = join(plan.root, path)
  const below = [...plan.host.keys()].filter((each) => each !== path && isWithin(each, path))
  if (LEFT_EMPTY.test(path) || (below.length === 0 && KERNEL_TYPES.test(mount?.type ?? ''))) {
    fs.mkdirSync(target)
    return
  }
  const stats = unlessThrown(() => fs.lstatSync(path))
  if (stats?.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(path), target)
  else if (stats?.isFile()) showFile(plan, path, stats, mount)
  if (!stats?.isDirectory()) return

  fs.mkdirSync(target)
  if (below.length > 0) {
    // Without privileges, a folder with mounts under it cannot be overlaid, so each of its entries is shown by itself.
    const known = [...below, ...plan.needed].filter((each) => each !== path && isWithin(each, path))
    const names = new Set([...namesIn(path), ...known.map((each) => relative(path, each).split('/')[0] as string)])
    for (const name of names) show(plan, join(path, name), mount)
  } else if (mayAccess(path, fs.constants.X_OK)) addOverlay(plan, path, stats)
  copyAttributes(path, stats, target)
}

function showFile(plan: Plan, path: string, stats: Stats, mount: Mount | undefined): void {
  if (!mayAccess(path, fs.constants.R_OK)) return
  if (stats.size > MAX_COPY_BYTES) {
    fs.writeFileSync(join(plan.root, path), '')
    bindReadOnly(plan, path, ['nodev', ...(mount?.options.filter((option) => option === 'noexec') ?? [])])
  } else unlessThrown(() => copyFile(path, stats, join(plan.root, path)))
}

/** A large file that the command may write to is a log, and starts empty. */
function copyFile(path: string, stats: Stats, copy: string): void {
  fs.writeFileSync(copy, stats.size > MAX_COPY_BYTES ? '' : fs.readFileSync(path), { flag: 'wx' })
  copyAttributes(path, stats, copy)
}

function addOverlay(plan: Plan, path: string, stats: Stats): void {
  const layer = join(plan.stage, String(plan.uppers.size))
  for (const name of ['upper', 'work']) fs.mkdirSync(join(layer, name), { recursive: true })
  // The link keeps commas and colons in the path out of the mount options.
  fs.symlinkSync(path, join(layer, 'lower'))
  copyAttributes(path, stats, join(layer, 'upper'))
  plan.uppers.set(path, join(layer, 'upper'))
  const folders = ['lower', 'upper', 'work'].map((name) => `${name}dir=${join(layer, name)}`)
  plan.mounts.push({ source: 'overlay', path, type: 'overlay', options: [...folders, 'userxattr'] })
}

function bindReadOnly(plan: Plan, path: string, options: string[]): void {
  plan.mounts.push({ source: path, path, type: 'none', options: ['bind', 'ro', 'nosuid', ...options] })
}

function addKernelFolders(plan: Plan): void {
  const dev = join(plan.root, 'dev')
  for (const name of DEVICES) {
    fs.writeFileSync(join(dev, name), '')
    bindReadOnly(plan, `/dev/${name}`, ['noexec'])
  }
  for (const [name, target] of Object.entries(DEVICE_LINKS)) fs.symlinkSync(target, join(dev, name))
  for (const name of ['pts', 'shm']) fs.mkdirSync(join(dev, name))
  fs.chmodSync(join(dev, 'shm'), 0o1777)
  const readOnly = ['ro', 'nosuid', 'nodev', 'noexec']
  plan.mounts.push(
    { source: 'devpts', path: '/dev/pts', type: 'devpts', options: ['newinstance', 'ptmxmode=666'] },
    { source: 'proc', path: '/proc', type: 'proc', options: readOnly },
    { source: 'sysfs', path: '/sys', type: 'sysfs', options: readOnly },
  )
  // Runtimes read their limits of memory and CPU here.
  if (plan.host.get('/sys/fs/cgroup')?.type === 'cgroup2') bindReadOnly(plan, '/sys/fs/cgroup', ['nodev', 'noexec'])
}

/** Where a change to `path` is kept, if it lies in an overlay. */
function upperOf(plan: Plan, path: string): string | undefined {
  const [folder, upper] = [...plan.uppers].find(([each]) => isWithin(path, each)) ?? []
  return folder && upper && join(upper, relative(folder, path))
}

function copyAhead(plan: Plan, path: string): void {
  const copy = upperOf(plan, path)
  if (!copy || fs.existsSync(copy)) return
  copyAhead(plan, dirname(path))
  const stats = fs.lstatSync(path)
  if (stats.isDirectory()) {
    fs.mkdirSync(copy)
    copyAttributes(path, stats, copy)
  } else if (stats.size <= MAX_COPY_BYTES || /\blogs?\b/.test(path)) copyFile(path, stats, copy)
}

/** Java and others look up the machine's own name when they start, and there is no name server. */
function addHostName(plan: Plan): void {
  const hosts = upperOf(plan, '/etc/hosts') ?? join(plan.root, 'etc/hosts')
  if (!unlessThrown(() => fs.lstatSync(join(plan.root, 'etc')).isDirectory())) return
  const original = unlessThrown(() => fs.readFileSync('/etc/hosts', 'utf8')) ?? ''
  fs.rmSync(hosts, { force: true })
  fs.writeFileSync(hosts, `127.0.0.1 localhost ${hostname()}\n${original}`, { flag: 'wx' })
}

function mountAll({ stage, root, mounts, needed }: Plan): string[] {
  const fstab = join(stage, 'fstab')
  fs.writeFileSync(
    fstab,
    mounts.map(({ source, ...mount }) => fstabLine(source, { ...mount, path: join(root, mount.path) })).join(''),
  )
  const { stderr } = spawnSync('mount', ['--no-mtab', '--all', '--fstab', fstab], { encoding: 'utf8' })
  const made = readMounts()
  const missing: string[] = []
  for (const { path, options } of mounts) {
    const mount = made.get(join(root, path))
    const isNeeded = /^\/(usr|proc|dev\/null)$/.test(path) || isWithin(needed[0] ?? '/', path)
    // A bind mount becomes read-only in a second step, which can fail by itself.
    if (mount ? options.includes('ro') && !mount.options.includes('ro') : isNeeded) {
      throw new Error(`${path} cannot be mounted. ${stderr.split('\n')[0]}`)
    }
    if (!mount) missing.push(path)
  }
  return missing
}
