import { foldedSlugs } from '../../apis/discovery.js'
import { createRouter } from '../../apis/router.js'
import { apiId, catchAllName, isSafeMethod, parseApiName } from '../../model/settings/api-name.js'
import { settingsOf, settingsToDeclare } from '../../model/settings/snapshot.js'
import { findingId, type Sighting } from '../../model/verdicts/outcome.js'
import { VERDICTS } from '../../model/verdicts/verdict.js'
import { causeOf } from '../../report/causes.js'
import { UsageError } from '../../runtime/usage-error.js'
import { moveMarks } from '../reports/period.js'
import type { Sql } from '../sql.js'
import { readLegacyAnswers, recordLegacyAnswers } from '../verdicts/legacy-answers.js'
import { addingCounts, TALLIES } from '../verdicts/record-counts.js'
import { type ApiRow, listedApiOf, readGlobal, saveApis } from './settings.js'

/**
 * Declares `name` with the settings of the API `id`. That API and the discovered ones whose paths all fit the new
 * template are folded into it, with their counts and findings. Gives their names.
 */
export async function correctTemplate(
  sql: Sql,
  verifyDiscovered: boolean,
  id: string,
  name: string,
): Promise<string[]> {
  const { method, label } = parseApiName(name)
  const newId = apiId(name)
  const rows = await sql<ApiRow>('select * from apis where id = $1 or starts_with(name, $2)', [id, `${method} `])
  const old = rows.find((row) => row.id === id) as ApiRow
  if (old.source === 'file') throw new UsageError(`${old.name} is declared in the config file. Correct it there.`)
  const was = parseApiName(old.name)
  if (was.method !== method || was.label !== label) throw new UsageError('name may differ only in its path')
  if (rows.some((row) => row.id === newId && row !== old && row.source !== 'discovered')) {
    throw new UsageError(`${name} is declared already.`)
  }
  const folded = rows.filter((row) => (row === old || row.source === 'discovered') && covers(name, row.name))
  const { global } = await readGlobal(sql)
  const inForce = [old, ...folded].map((row) => settingsOf({ global, verifyDiscovered }, listedApiOf(row)))
  // A wider template must not start replaying, or stop masking, what a narrower one did not.
  const widens = newId !== id && (!isSafeMethod(method) || inForce.some(({ mode }) => mode !== 'read'))
  const add = [...new Set(inForce.flatMap(({ masking }) => masking.add))]
  const masking = newId === id ? inForce[0]?.masking : { add, exempt: [] }
  const own = widens
    ? { ...old.overrides, mode: 'off' }
    : settingsToDeclare({ global, verifyDiscovered }, listedApiOf(old))
  const staysOff = newId !== id && inForce.some(({ mode, verify }) => mode === 'read' && !verify)
  const overrides = { ...own, ...(staysOff && { verify: false }), masking }
  await saveApis(sql, [{ ...old, id: newId, name, source: 'operator', overrides }])

  const gone = folded.filter((row) => row.id !== newId)
  const goneIds = gone.map((row) => row.id)
  await moveVerdicts(sql, goneIds, newId)
  if (old.source === 'operator' && !folded.includes(old))
    await saveApis(sql, [{ ...old, source: 'discovered', selector: null }])
  return gone.map((row) => row.name)
}

/**
 * Folds each discovered API whose requests now all go to a declared one into that, with its counts and findings. One
 * that has settings of its own stays.
 */
export async function foldDiscovered(sql: Sql): Promise<void> {
  const rows = await sql<ApiRow>(
    `select * from apis where source <> 'discovered' or overrides = '{}' and criteria = '{}'`,
  )
  const route = createRouter(
    rows.map(listedApiOf).filter(({ declared, name }) => declared && !parseApiName(name).label),
  )
  const folded = new Map<string, string[]>()
  for (const { id, name, source } of rows) {
    if (source !== 'discovered') continue
    const { method, segments } = parseApiName(name)
    const target = route({ method, url: '/', headers: [] }, segments)
    if (typeof target === 'object' && covers(target.name, name))
      folded.set(target.id, [...(folded.get(target.id) ?? []), id])
  }
  for (const [to, from] of folded) await moveVerdicts(sql, from, to)
}

/**
 * Folds each discovered API whose word has turned out to be a slug into the one that takes all slugs there, with its
 * counts and findings. One that has settings of its own stays.
 */
export async function foldSlugs(sql: Sql): Promise<void> {
  const rows = await sql<{ id: string; name: string; plain: boolean }>(
    `select id, name, overrides = '{}' and criteria = '{}' as plain from apis where source = 'discovered'`,
  )
  const targets = foldedSlugs(rows.map(({ name }) => name))
  for (const name of new Set(targets.values())) {
    const from = rows.flatMap((row) => (row.plain && targets.get(row.name) === name ? row.id : []))
    if (from.length === 0) continue
    await sql('insert into apis (id, name) values ($1, $2) on conflict do nothing', [apiId(name), name])
    await moveVerdicts(sql, from, apiId(name))
  }
}

function covers(template: string, other: string): boolean {
  const wide = parseApiName(template)
  const narrow = parseApiName(other)
  if (wide.label !== narrow.label || (other === catchAllName(narrow.method) && other !== template)) return false
  const open = wide.segments.at(-1) === '*'
  if (open ? narrow.segments.length < wide.segments.length : narrow.segments.length !== wide.segments.length)
    return false
  return wide.segments.every(
    (segment, i) =>
      segment === '*' || segment === narrow.segments[i] || (segment === ':' && narrow.segments[i] !== '*'),
  )
}

async function moveVerdicts(sql: Sql, from: string[], to: string): Promise<void> {
  const sums = [...VERDICTS.map((column) => `sum(${column})`), ...TALLIES.map((column) => `sum_tallies(${column})`)]
  await sql(
    addingCounts(
      'counts',
      `select span, $2, start, ${sums.join(', ')} from counts where api_id = any($1) group by span, start`,
    ),
    [from, to],
  )
  const findings = await sql<Sighting & { id: string }>(
    'select id, kind, place, noise from findings where api_id = any($1)',
    [from],
  )
  const into = new Map(from.map((id) => [id, to]))
  for (const finding of findings) {
    const ids = [finding.id, findingId(to, finding)] as const
    into.set(...ids)
    await sql(
      `insert into findings
       select (jsonb_populate_record(old, jsonb_build_object('id', $2::text, 'api_id', $3::text, 'cause_id', $4::text))).*
       from findings as old where id = $1
       on conflict (id) do update set count = findings.count + excluded.count,
         intermittent = findings.intermittent + excluded.intermittent,
         first_seen = least(findings.first_seen, excluded.first_seen),
         last_seen = greatest(findings.last_seen, excluded.last_seen)`,
      [...ids, to, causeOf({ ...finding, apiId: to }).id],
    )
    await sql('update finding_examples set finding_id = $2 where finding_id = $1', [...ids])
  }
  const answers = await readLegacyAnswers(sql, from)
  await recordLegacyAnswers(
    sql,
    answers.map((counts) => ({ ...counts, api_id: to })),
  )
  await moveMarks(sql, into)
  await sql('update schedules set api_id = $2 where api_id = any($1)', [from, to])
  await sql('delete from apis where id = any($1)', [from])
}
