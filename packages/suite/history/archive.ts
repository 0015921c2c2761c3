import { hash, randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type DecodedArray, type FileMetaData, parquetMetadata, parquetRead } from 'hyparquet'
import { type ColumnSource, parquetWriteBuffer } from 'hyparquet-writer'
import { LRUCache } from 'lru-cache'
import { UsageError } from '../../runtime/usage-error.js'

const FILE_NAME = /^([\da-f]{40,64})-(\d{13})-(clean|dirty)-[\da-f]+\.parquet$/

/** One step of one scenario, in one check. */
export interface Case {
  scenario: string
  step: string
  /** Of the scenario and all else in the suite that shapes what it observes. */
  definition: bigint
  /** Of the normalised observation. */
  fingerprint: bigint
  verdict: string
  ms: number
}

export interface CodeVersion {
  commit: string
  /** Whether the candidate's code had uncommitted changes. */
  dirty: boolean
  /** The digest of that code. */
  code: string
  at: Date
}

export function fingerprintOf(text: string): bigint {
  return hash('sha256', text, 'buffer').readBigInt64BE()
}

/** Adds one file, which is never touched again. The cases of a scenario must be adjacent. */
export function appendCheck(archive: string, { commit, dirty, code, at }: CodeVersion, cases: Case[]): void {
  const all = <T>(value: T): T[] => cases.map(() => value)
  const of = <K extends keyof Case>(name: K): Case[K][] => cases.map((each) => each[name])
  const columnData: ColumnSource[] = [
    { name: 'commit', type: 'STRING', data: all(commit) },
    { name: 'dirty', type: 'BOOLEAN', data: all(dirty) },
    { name: 'code', type: 'STRING', data: all(code) },
    { name: 'checked_at', type: 'TIMESTAMP', data: all(at) },
    { name: 'scenario', type: 'STRING', data: of('scenario') },
    { name: 'step', type: 'STRING', data: of('step') },
    { name: 'definition', type: 'INT64', data: of('definition') },
    // Hashes do not compress, and plain ones are read without decoding.
    { name: 'fingerprint', type: 'INT64', data: of('fingerprint'), encoding: 'PLAIN', codec: 'UNCOMPRESSED' },
    { name: 'verdict', type: 'STRING', data: of('verdict') },
    { name: 'ms', type: 'DOUBLE', data: of('ms') },
  ]
  const steps = new Map<string, string[]>()
  for (const { scenario, step } of cases) if (!steps.get(scenario)?.push(step)) steps.set(scenario, [step])
  const layout = JSON.stringify(
    Array.from(steps, ([name, labels]) => [name, labels.length, hash('sha256', JSON.stringify(labels)).slice(0, 16)]),
  )
  const bytes = parquetWriteBuffer({
    columnData: columnData.map((column) => ({ ...column, nullable: false })),
    rowGroupSize: cases.length,
    kvMetadata: Object.entries({ code, layout }).map(([key, value]) => ({ key, value })),
  })
  const path = join(
    archive,
    `${commit}-${at.getTime()}-${dirty ? 'dirty' : 'clean'}-${randomBytes(4).toString('hex')}.parquet`,
  )
  mkdirSync(archive, { recursive: true })
  writeFileSync(`${path}.new`, new Uint8Array(bytes))
  renameSync(`${path}.new`, path)
}

export interface CheckFile {
  path: string
  at: number
  dirty: boolean
}

/** Each commit's checks, the oldest first. Those of uncommitted code count only where a commit has no other. */
export function listChecks(archive: string): Map<string, CheckFile[]> {
  const commits = new Map<string, CheckFile[]>()
  for (const name of existsSync(archive) ? readdirSync(archive).sort() : []) {
    const [, commit, at, state] = FILE_NAME.exec(name) ?? []
    if (!commit) continue
    const file = { path: join(archive, name), at: Number(at), dirty: state === 'dirty' }
    const files = [...(commits.get(commit) ?? []), file]
    const clean = files.filter(({ dirty }) => !dirty)
    commits.set(commit, clean.length > 0 ? clean : files)
  }
  return commits
}

/** The rows of one scenario. */
export interface RowRange {
  start: number
  count: number
  /** Equal wherever the steps have the same labels in the same order. */
  steps: string
}

export interface OpenCheck {
  code: string
  layout: Map<string, RowRange>
  column<K extends keyof Case>(name: K): Promise<ArrayLike<Case[K]>>
}

/** Most checks have the layout of the one before, so the last one is not parsed again. */
const layouts = new LRUCache<string, OpenCheck['layout']>({ max: 1 })

/** Opens one file of the archive. Each column is decoded when it is first asked for. */
export function openCheck(path: string): OpenCheck {
  const damaged = (error: unknown): never => {
    throw new UsageError(`${path} cannot be read (${(error as Error).message}). Take it out of the archive.`)
  }
  let file: ArrayBuffer
  let metadata: FileMetaData
  try {
    const bytes = readFileSync(path)
    file = (bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer
    metadata = parquetMetadata(file)
  } catch (error) {
    return damaged(error)
  }
  const noted = (name: string): string =>
    metadata.key_value_metadata?.find(({ key }) => key === name)?.value ??
    damaged(new Error('Understudy did not write it'))
  let layout = layouts.get(noted('layout'))
  if (!layout) {
    layout = new Map()
    let start = 0
    for (const [name, count, steps] of JSON.parse(noted('layout'))) {
      layout.set(name, { start, count, steps })
      start += count
    }
    layouts.set(noted('layout'), layout)
  }
  const columns = new Map<string, DecodedArray>()
  return {
    code: noted('code'),
    layout,
    async column(name) {
      if (!columns.has(name)) {
        const chunks: DecodedArray[] = []
        await parquetRead({
          file,
          metadata,
          columns: [name],
          onChunk: ({ columnData }) => chunks.push(columnData),
        }).catch(damaged)
        columns.set(
          name,
          chunks.length === 1 ? (chunks[0] as DecodedArray) : chunks.flatMap((chunk) => Array.from<unknown>(chunk)),
        )
      }
      return columns.get(name) as ArrayLike<Case[typeof name]>
    },
  }
}
