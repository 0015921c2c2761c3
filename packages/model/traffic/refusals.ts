import { entryOf } from '../../runtime/maps.js'
import { type HeaderList, headerValue } from './headers.js'

/** The ways to turn a request away without failing. They are counted apart, since a redirect is many a form's success. */
export const REFUSALS = ['clientError', 'signIn', 'redirect'] as const
export type Refusal = (typeof REFUSALS)[number]

/** How many answers a system gave, 5xx aside, and how many of them were each kind of refusal. */
export type RefusalCounts = Record<Refusal | 'answers', number>

/** Older answers fade, so that the counts stand for about this many recent ones. */
export const REMEMBERED_ANSWERS = 10_000

/** A login page, by its host, a folder or its last name. A page that only lies below `/auth/` is none. */
const SIGN_IN = new RegExp(
  [
    String.raw`//(sso|auth|login)\.`,
    '/(sso|saml2?|cas|oauth2?|(log|sign)[-_]?[io]n)(/|$)',
    String.raw`((log|sign)[-_]?[io]n(form|page)?|/auth(orize|enticate)?|sessions?/new)(\.\w+)?/?$`,
  ].join('|'),
  'i',
)

/** The kind of refusal that an answer below 500 is, if any. `headers` is called only for a redirect. */
export function refusalOf(status: number, headers: () => HeaderList): Refusal | undefined {
  if (status >= 400) return 'clientError'
  if (status < 300 || status === 304) return undefined
  const [target = ''] = (headerValue(headers(), 'location') ?? '').split(/[?;]/)
  return SIGN_IN.test(target) ? 'signIn' : 'redirect'
}

/** Counts one more answer of the API `name`, and gives its counts. */
export function countAnswer(byApi: Map<string, RefusalCounts>, name: string, refusal?: Refusal): RefusalCounts {
  const counts = entryOf(byApi, name, () => ({ answers: 0, clientError: 0, signIn: 0, redirect: 0 }))
  counts.answers++
  if (refusal) counts[refusal]++
  return counts
}
