import { LRUCache } from 'lru-cache'
import type { Kind } from './token.js'

// A baseline or a recording can judge only an answer that is masked as it was itself. These are the names by which the
// first edition of the defaults masked, so they must never change. Later editions mask these and more.

const NAMES: [RegExp, Kind][] = [
  [
    /(?:passw(?:or)?d|passphrase|passcode|secret|token|credential|authorization|cookie|signature|jwt|assertion|samlresponse|(?:api|access|secret|private|signing|session|subscription|auth)key|sess(?:ion)?id|(?:auth|authorization|verification|security|access)code|codeverifier)s?$|(?:^| )(?:pass|pwd?|pin|otp|totp|cv[vc]2?|sid|auth|sig|[cx]srf)$|^x (?:\w+ )?(?:session|key)$|비밀번호$/,
    'secret',
  ],
  [/(?:card(?:number|num|no)|creditcard|카드번호)$|(?:^| )pan$/, 'card'],
  [
    /(?:(?:socialsecurity|residentregistration|passport|jumin)(?:number|no)|nationalid|주민(?:등록)?번호)$|(?:^| )(?:ssn|rrn|jumin)$/,
    'national-id',
  ],
  [/(?:phone(?:number|no)?|mobile(?:number|no)|전화번호)$|(?:^| )(?:tel|msisdn)$/, 'phone'],
]
const MAX_NAME_TAIL = 64
const kindsByName = new LRUCache<string, Kind | false>({ max: 2000, memoMethod: (tail) => kindOfTail(tail) ?? false })

/** What a field, header or parameter holds, going by the end of its name: `accessToken`, but not `tokenType`. */
export function kindByEnding(name: string): Kind | undefined {
  return kindsByName.memo(name.slice(-MAX_NAME_TAIL)) || undefined
}

function kindOfTail(tail: string): Kind | undefined {
  const words = tail
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, ' ')
    .trim()
    .replace(/(?<=passw(?:or)?d|pwd) ?(?:\d|hash|confirm(?:ation)?)$/, '')
  const joined = words.replaceAll(' ', '')
  return NAMES.find(([pattern]) => pattern.test(words) || pattern.test(joined))?.[1]
}
