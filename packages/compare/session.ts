import { unescape as percentDecoded } from 'node:querystring'
import { parseJson } from '../body/formats/json.js'
import { isFields } from '../body/value.js'
import { jwtShape, sortedJson } from './credentials.js'
import type { Shape } from './shape.js'

/** The names under which frameworks and load balancers keep what each system makes up for itself. */
const SESSION_NAME =
  /(?:sess(?:ion)?(?:[-_.]?(?:id|key))?|(?:^|[-_.])s?sid|token|[cx]srf|jwt|nonce|auth|\.sig)$|^(?:aspsessionid|s?sess[\da-f]{32}|\.aspnet|awsalb|awselb|arraffinity|__cf)/i
/** What a program prints for a value that it does not have. */
const NOTHING = /(?<![a-z\d])(?:undefined|null|none|deleted|\[object \w+\])(?![\w+/-])|^[0-]+$/i
const GENERATED_IN_JSON = /(?<=[:,[])(?:"[\w+/=.-]{16,}"(?!:)|"?1\d{9}[\d.]*"?)/g
const SHORTEST_ID = 8
const LONG_ID = 16

export function isSessionName(name: string): boolean {
  return SESSION_NAME.test(name)
}

/**
 * What must be alike in two values of a session cookie. For a JWT that is its claims, and for other JSON all but its
 * random texts and times. Of an opaque id it is only whether it is long. Undefined for what no system generates.
 */
export function sessionShape(value: string): Shape | undefined {
  const text = percentDecoded(value.replace(/^"(.*)"$/, '$1'))
  const bare = text.replace(/^(?:bearer[ +]|[sj]:)/i, '')
  const jwt = jwtShape(/^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*/.exec(bare)?.[0] ?? '')
  if (jwt) return jwt
  // A signature may follow the encoded data, after a dot or two dashes.
  const [encoded = ''] = bare.split(/\.|--/)
  const data = parseJson(bare.startsWith('eyJ') ? Buffer.from(encoded, 'base64').toString() : bare)
  if (isFields(data)) return { gist: sortedJson(data).replace(GENERATED_IN_JSON, '') }
  if (text.length < SHORTEST_ID || NOTHING.test(text)) return undefined
  return { gist: text.length < LONG_ID ? 'short id' : 'long id' }
}
