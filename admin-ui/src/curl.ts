import type { KeptRequest } from '../../packages/model/verdicts/example.js'

/** Headers that curl makes for itself, or that described bytes which are kept decoded. */
const LEFT_OUT = /^(host|connection|content-length|transfer-encoding|(content|accept)-encoding)$/i

/** A command for bash or zsh, in which nothing of the request is read by the shell, or by curl as a file name. */
export function curlOf({ method, url, headers, body }: KeptRequest): string {
  const verb = method === 'HEAD' ? '--head' : `--request ${quoted(method)}`
  const parts = [
    `curl --globoff --path-as-is ${verb} --url "$BASE_URL"${quoted(url.startsWith('/') ? url : `/${url}`)}`,
  ]
  for (let i = 0; i < headers.length; i += 2) {
    const [name = '', value] = headers.slice(i, i + 2)
    if (LEFT_OUT.test(name) || name.startsWith('@')) continue
    parts.push(`--header ${quoted(value ? `${name}: ${value}` : `${name};`)}`)
  }
  if (body) parts.push(`--data-raw ${quoted(body)}`)
  return parts.join(' \\\n  ')
}

/** A terminal acts on a pasted control character even between quotes, so those are written as escapes. */
function quoted(text: string): string {
  if (!/\p{Cc}/u.test(text)) return `'${text.replaceAll("'", `'\\''`)}'`
  const bytesOf = (character: string): string[] =>
    Array.from(new TextEncoder().encode(character), (byte) => `\\x${byte.toString(16).padStart(2, '0')}`)
  return `$'${text.replace(/[\p{Cc}\\'!]/gu, (character) => bytesOf(character).join(''))}'`
}
