import { isHiddenField } from '../../body/html/page.js'
import type { HeaderList } from '../../model/traffic/headers.js'
import type { MaskedValues } from '../context.js'
import { sessionShape } from '../session.js'
import { isSessionParameter } from '../session-links.js'
import type { Shape } from '../shape.js'

// What each system makes up for itself in a page: CSRF tokens, nonces, and session ids in links.

/** A nonce has the shape of a CSRF token. */
export type TokenKind = 'csrf' | 'nonce' | 'session'
type Replace = (token: string, kind: TokenKind) => string

/** The default names of fields, meta tags and parameters. The reference on pages lists their frameworks. */
const CSRF_NAME = new RegExp(
  `^(?:${[
    'csrfmiddlewaretoken|authenticity_token|__RequestVerificationToken',
    '_?[cx]srf(?:[-_]?token)?|_csrf-(?:front|back)end|struts\\.token|_token|[\\w-]+\\[_token\\]|csrf_test_name|gorilla\\.csrf\\.Token',
    'org\\.apache\\.(?:struts\\.taglib\\.html\\.TOKEN|catalina\\.filters\\.CSRF_NONCE)',
    '_wpnonce|form_token|form_build_id|form_key',
  ].join('|')})$`,
  'i',
)
const LINK_TAG = /^(?:a|area|form|button|input|link|script|img|iframe|frame)$/
const LINK_ATTRIBUTE = /^(?:href|src|action|formaction)$/
/** A parameter of the path or the query, or ASP.NET's segment `(S(id))`. */
const LINK_PARAMETER = /([;?&]([\w.-]{1,50})=|\/\(S\()([^;&#?/\s"'<>()]+)/g
const POLICY_NONCE = /(?<='nonce-)[^'\s]+(?=')/gi
const TOKEN = /^[\w+/=.:|%~-]{8,}$/
/** Symfony starts a token with 1 to 32 characters, chosen at random. */
const RANDOM_LEAD = /^[\da-f]{1,32}(?=(?:\.[\w-]{43,}){2}$)/

export function isPolicyHeader(name: string): boolean {
  return /^content-security-policy(?:-report-only)?$/i.test(name)
}

/** Gives the value of an attribute with each of its tokens replaced. */
export function replaceTokens(tag: string, attributes: Map<string, string>, name: string, replace: Replace): string {
  const value = attributes.get(name) ?? ''
  if (value === '') return value
  if (name === 'nonce' && /^(?:script|style|link)$/.test(tag)) return replace(value, 'nonce')
  if (tag === 'meta' && name === 'content') {
    if (isPolicyHeader(attributes.get('http-equiv') ?? '')) return replaceNonces(value, replace)
    if (attributes.get('name') === 'csp-nonce') return replace(value, 'nonce')
  }
  if (tag === 'meta' ? name === 'content' : name === 'value' && isHiddenField(tag, attributes))
    return CSRF_NAME.test(attributes.get('name') ?? '') ? replace(value, 'csrf') : value
  if (!LINK_ATTRIBUTE.test(name) || !LINK_TAG.test(tag)) return value
  return value.replace(LINK_PARAMETER, (whole, before: string, parameter: string | undefined, token: string) => {
    // A number is more likely the id of a record.
    if (!/\D/.test(token)) return whole
    if (parameter === undefined || isSessionParameter(parameter)) return before + replace(token, 'session')
    return CSRF_NAME.test(parameter) ? before + replace(token, 'csrf') : whole
  })
}

/** Gives a Content Security Policy with each of its nonces replaced. */
export function replaceNonces(policy: string, replace: Replace): string {
  return policy.replace(POLICY_NONCE, (nonce) => replace(nonce, 'nonce'))
}

export function differOnlyInNonces(legacy: string, candidate: string, masked?: MaskedValues): boolean {
  const shapeOf = shapeInPlace([], masked)
  return replaceNonces(legacy, shapeOf) === replaceNonces(candidate, shapeOf)
}

/** Two tokens are of one shape if they are as long, padding aside. Undefined for what no system generates. */
export function tokenShape(token: string): Shape | undefined {
  if (!TOKEN.test(token) || /^(?:undefined|NOTPROVIDED|[0-]+)$/.test(token)) return undefined
  return { gist: String(token.replace(RANDOM_LEAD, '').replace(/={1,2}$/, '').length) }
}

/**
 * Replaces a token by its shape, between two NULs, which no page or header can hold. `headers` are both sides'.
 * A browser runs no script whose nonce its policy does not list, so being listed is part of a nonce's shape.
 */
export function shapeInPlace(headers: HeaderList[], masked?: MaskedValues): Replace {
  return (token, kind) => {
    const ofSession = kind === 'session'
    const shape = masked?.typeOf(token)
      ? masked[ofSession ? 'sessionShapeOf' : 'tokenShapeOf'](token)
      : (ofSession ? sessionShape : tokenShape)(token)
    if (typeof shape !== 'object') return token
    const isListed = kind === 'nonce' && headers.flat().some((value) => value.includes(`'nonce-${token}'`))
    return `\0${shape.gist}${isListed ? ' listed' : ''}\0`
  }
}
