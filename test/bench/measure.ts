import { execFile } from 'node:child_process'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { scratchFolder } from '../harness/command.js'

const exec = promisify(execFile)
export const ROUNDS = 3

/** Holds a process, with all its threads, to one core. What is measured gets core 0, and everything else core 1. */
export async function pin(core: 0 | 1, ...pids: (number | undefined)[]) {
  for (const pid of pids) await exec('taskset', ['--all-tasks', '--pid', '--cpu-list', `${core}`, `${pid}`])
}

/** Asks for `paths` in turn, and refuses a run in which any request failed. */
export async function wrk(origin: string, paths: string[], seconds: number, connections = 64, keepAlive = true) {
  const script = join(scratchFolder(), 'paths.lua')
  writeFileSync(
    script,
    `local all, n = {}, 0
     function init() for i, path in ipairs({${paths.map((path) => `"${path}"`)}}) do all[i] = wrk.format(nil, path) end end
     function request() n = n % #all + 1 return all[n] end`,
  )
  const options = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '30s', '-s', script]
  if (!keepAlive) options.push('--header', 'Connection: close')
  const { stdout } = await exec('taskset', ['--cpu-list', '1', 'wrk', ...options, origin])
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests failed:\n${stdout}`)
  return {
    perSecond: Number(/Requests\/sec:\s+([\d.]+)/.exec(stdout)?.[1]),
    requests: Number(/(\d+) requests in/.exec(stdout)?.[1]),
  }
}

/** The CPU time that processes have used, with all their threads. */
export function cpuSeconds(...pids: (number | undefined)[]) {
  const ticks = pids.map((pid) => readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '').split(' '))
  return ticks.reduce((sum, fields) => sum + Number(fields[11]) + Number(fields[12]), 0) / 100
}

export function residentMb(pid: number | undefined) {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
}

/** Runs each contender once to warm up, then all in turn for each round, and gives the figures of each. */
export async function inRounds<T = number>(contenders: (() => Promise<T>)[], rounds = ROUNDS) {
  const figures: T[][] = contenders.map(() => [])
  for (let round = 0; round <= rounds; round++) {
    for (const [i, contender] of contenders.entries()) {
      const figure = await contender()
      if (round > 0) figures[i]?.push(figure)
    }
  }
  return figures
}

export const ratio = (ours: number[], theirs: number[]) => (median(ours) / median(theirs)).toFixed(2)

/** A peer's program, from the variable of its name in capitals or from the PATH. */
export function findPeer(name: string) {
  const places = [
    process.env[name.toUpperCase()] ?? '',
    ...(process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)),
  ]
  return places.find(existsSync)
}

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number
}

/** `12,300 (12,000–12,900)`: the median, and the least and most. */
export function spread(values: number[]) {
  const text = (value: number) => value.toLocaleString('en', { maximumSignificantDigits: 3 })
  return `${text(median(values))} (${text(Math.min(...values))}–${text(Math.max(...values))})`
}

/** Prints the head of a table, and gives the function that prints a row. */
export function startTable(head: string[], widths = head.map(({ length }) => length)) {
  const print = (row: string[]) =>
    console.log(`| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
  print(head)
  print(widths.map((width) => '-'.repeat(width)))
  return print
}

export function printTable(head: string[], rows: string[][]) {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column]?.length ?? 0)))
  rows.forEach(startTable(head, widths))
  console.log()
}
