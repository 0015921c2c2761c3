import { execFile } from 'node:child_process'
import { promisify } from 'node:util'

const exec = promisify(execFile)
export const ROUNDS = 3

/** Holds a process, with all its threads, to one core. What is measured gets core 0, and everything else core 1. */
export async function pin(core: 0 | 1, ...pids: (number | undefined)[]) {
  for (const pid of pids) await exec('taskset', ['--all-tasks', '--pid', '--cpu-list', `${core}`, `${pid}`])
}

/** Loads a URL over 64 connections, and refuses a run in which any request failed. */
export async function wrk(url: string, seconds: number) {
  const { stdout } = await exec('taskset', ['--cpu-list', '1', 'wrk', '-t1', '-c64', `-d${seconds}s`, url])
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests failed:\n${stdout}`)
  return {
    perSecond: Number(/Requests\/sec:\s+([\d.]+)/.exec(stdout)?.[1]),
    requests: Number(/(\d+) requests in/.exec(stdout)?.[1]),
  }
}

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number
}

/** `12,300 (12,000–12,900)`: the median, and the least and most. */
export function spread(values: number[]) {
  const text = (value: number) => value.toLocaleString('en', { maximumSignificantDigits: 3 })
  return `${text(median(values))} (${text(Math.min(...values))}–${text(Math.max(...values))})`
}

export function printTable(head: string[], rows: string[][]) {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column]?.length ?? 0)))
  for (const row of [head, widths.map((width) => '-'.repeat(width)), ...rows]) {
    console.log(`| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
  }
}
