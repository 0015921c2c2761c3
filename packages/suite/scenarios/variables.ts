import { fieldOf, jsonOf, Repeated, type Value } from '../../body/value.js'
import { scalarText } from '../../compare/policy.js'
import { parsePath } from '../../model/paths/path.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import { originForm } from '../../model/traffic/origin.js'
import { wireText } from '../../recording/decoded.js'
import { RunFailure } from './failure.js'
import type { RequestStep } from './scenario.js'

export type Variables = Map<string, Value>

/** `$${name}` stands for the text `${name}`. */
const PLACEHOLDER = /\$(\$?)\{(\w+)\}/g

export function textOf(value: Value): string {
  return scalarText(value) ?? jsonOf(value)
}

function lookUp(variables: Variables, name: string): Value {
  const value = variables.get(name)
  if (value !== undefined) return value
  throw new RunFailure(`\${${name}} has no value. Keep it in an earlier step, set the clock, or list it under secrets`)
}

function filled(template: string, variables: Variables, quote = (text: string, _at: number): string => text): string {
  return template.replace(PLACEHOLDER, (whole, escaped, name, at) =>
    escaped ? whole.slice(1) : quote(textOf(lookUp(variables, name)), at),
  )
}

/** A string that is one placeholder takes its value's type. */
export function filledData(data: Value, variables: Variables): Value {
  if (typeof data === 'string') {
    const name = /^\$\{(\w+)\}$/.exec(data)?.[1]
    return name ? lookUp(variables, name) : filled(data, variables)
  }
  if (typeof data !== 'object' || data === null) return data
  if (Array.isArray(data)) return data.map((item) => filledData(item, variables))
  return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, filledData(item, variables)]))
}

/** Values reach the database as parameters, and never as SQL. */
export function filledSql(template: string, variables: Variables): [sql: string, params: (string | null)[]] {
  const params: (string | null)[] = []
  const sql = template.replace(PLACEHOLDER, (whole, escaped, name, at) => {
    if (escaped) return whole.slice(1)
    if (template[at - 1] === "'") throw new RunFailure(`Write ${whole} without quotes: it is sent as a parameter`)
    const value = lookUp(variables, name)
    return `$${params.push(value === null ? null : textOf(value))}`
  })
  return [sql, params]
}

/** Each value is escaped for the place it goes to. One that starts the path is a link, whose host is dropped. */
export function filledRequest(step: RequestStep, variables: Variables): CapturedRequest {
  const [, method = '', target = ''] = /^(\S+) (.*)$/s.exec(step.request) ?? []
  const url = filled(target, variables, (text, at) => (at === 0 ? originForm(text) : encodeURIComponent(text)))
  const headers = Object.fromEntries(
    Object.entries(step.headers ?? {}).map(([name, value]) => [name, filled(value, variables)]),
  )
  for (const [name, value] of Object.entries(headers)) {
    if (/[^\t -~\xa0-\uffff]/.test(value)) throw new RunFailure(`The header ${name} would hold a control character`)
  }
  let body = ''
  if (step.json !== undefined) {
    headers['content-type'] ??= 'application/json'
    body = jsonOf(filledData(step.json, variables))
  } else if (step.form) {
    headers['content-type'] ??= 'application/x-www-form-urlencoded'
    body = String(
      new URLSearchParams(
        Object.entries(step.form).map(([name, value]): [string, string] => [name, filled(value, variables)]),
      ),
    )
  } else if (step.body !== undefined)
    body = filled(step.body, variables, (text) => escapedFor(headers['content-type'] ?? '', text))
  return {
    method,
    url: url.replace(/[^!-~]+/g, encodeURIComponent),
    headers: Object.entries(headers).flat().map(wireText),
    body: Buffer.from(body),
  }
}

function escapedFor(type: string, text: string): string {
  if (/json/i.test(type)) return JSON.stringify(text).slice(1, -1)
  if (/xml|html/i.test(type)) return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
  return /urlencoded/i.test(type) ? encodeURIComponent(text) : text
}

/** The one value at a path, or undefined. An XML element goes by its local name. */
export function valueAt(root: Value, path: string): Value | undefined {
  const single = (value: Value | undefined): Value | undefined =>
    value instanceof Repeated && value.length === 1 ? value[0] : value
  let value: Value | undefined = root
  for (const { select } of parsePath(path).steps) {
    if (typeof select === 'number') value = Array.isArray(value) ? value[select] : undefined
    else value = fieldOf(single(value), select as string)
  }
  return single(value)
}
