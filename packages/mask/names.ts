import { LRUCache } from 'lru-cache'
import { kindByEnding } from './first-edition.js'
import { hasClientAddress, isFullName, looksRandom } from './personal.js'
import { CARRIERS, DESCRIBERS, PERSONS, THINGS, termsOf, WRAPPERS } from './terms.js'
import type { Kind } from './token.js'

/** Gives the kind of a value, if it is to be masked. */
export type Test = (value: string) => Kind | undefined

/** What the name of a field, header, parameter or column says about it. */
export interface Meaning {
  terms: string[]
  test?: Test
  /** Set if `test` holds for the fields below too: for all of them and any value, or for all but ids and the like. */
  covers?: 'all' | 'most'
  /** It holds an id, a type, an amount or the name of a thing. */
  isPlain?: boolean
  /** What the fields below belong to, unless the name does not say. */
  subject?: string
  /** Set if the name alone does not tell, and the fields around it do. */
  needs?: 'name' | 'address' | 'label'
}

interface Rule {
  phrase: RegExp
  /** For a name that ends in the phrase, or goes on only with carriers. */
  sure: Test
  /** For a name that goes on with other words. */
  unsure?: Test
  covers?: Meaning['covers']
}

const MAX_NAME_TAIL = 64
const SECRET_KEYS = `api, access, secret, private, sign, signing, session, subscription, auth, encryption, encrypted,
  decryption, crypto, master, license, hmac, aes, rsa, ssh, tls, ssl, wrapped, client, app, consumer, shared, webhook,
  recovery, activation, reset, stream, security, deploy, server, admin, wifi, mfa, totp`
const SECRET_CODES = `auth, authorization, verification, verify, security, access, recovery, backup, reset, activation,
  sms, mfa, fa, factor, otp, login, invite, invitation, scratch, device, unlock, one time, pin, cvv, license`
const NOT_POSTAL =
  /(?:^| )(?:wallet|contract|token|crypto|btc|eth|server|host|bind|listen|base|web|memory|network) address/
const NOT_SECRET_KEY = /(?:idempotency|primary|foreign|sort|partition|cache|public|object|s 3|file|row|routing) key/
/** A name that starts so is a switch or a limit: `hasPassword`, `maxTokens`. */
const SWITCHES = /^(?:is|has|can|use|show|need|needs|require|requires|enable|allow|max|min|total|must)$/
export const NAME_PARTS = /^(?:first|last|middle|given|family|maiden|user|screen|login|birth|christian|preferred)$/
const NAME_STYLES = /^(?:full|legal|real|nick|display|short|common|eng|english|kor|local)$/
/** `guarantor`, `trustee`, `claimant`, and the `to` of `shipToName`. */
const MAY_BE_PERSON =
  /^to$|(?<!provid|serv|contain|clust|head|cent|ord|off|col|vend|sect|ti|manufactur|publish|suppli|issu)(?:er|or)$|..(?:ee|ant|ian|ist|ative|man)$/
/** Any word under one of these is a person's. Under `author` or `driver` it takes a full name. */
const SURE_PERSONS = /^(?:user|login|customer|holder|payee|payer|beneficiary|recipient|patient|borrower)$/

const any =
  (kind: Kind): Test =>
  () =>
    kind
const where =
  (kind: Kind, fits: RegExp | ((value: string) => boolean)): Test =>
  (value) =>
    (typeof fits === 'function' ? fits(value) : fits.test(value)) ? kind : undefined
/** `phrases` are patterns of terms, with commas between them. */
const rule = (phrases: string, sure: Test, unsure?: Test, covers?: Meaning['covers']): Rule => ({
  phrase: new RegExp(`^(?:.* )?(?:${phrases.replace(/,\s+/g, '|')})((?: .*)?)$`),
  sure,
  unsure,
  covers,
})

export const ANY_NAME = any('name')
export const ANY_ADDRESS = any('address')
export const FULL_NAME = where('name', isFullName)
const ANY_SECRET = any('secret')
const RANDOM_SECRET = where('secret', (value) => looksRandom(value, 16))
const LONG_NUMBER = /^[+(]?\d(?:[ ()./-]{0,2}\d){6,24}$/
const LONG_ACCOUNT = where('account', /^\d(?:[ -]?\d){8,24}$/)
const PHONE = where('phone', /\d\D{0,3}\d/)
const DATE = /^(?:\d{6}|\d{8}|\d{1,4}[-./]\d\d?[-./]\d{1,4})(?!\d)/

/** The first that fits a name decides. */
const RULES: Rule[] = [
  rule(
    `password, secret(?: id)?, token, credential, jwt, saml response, code verifier, mnemonic,
    (?:seed|recovery) phrase, security answer, connection string, key material, auth header, cookie jar,
    private jwk, dek, kek, (?:t?otp|mfa) seed, pin block, track (?:\\d )?data, session id, (?:${SECRET_KEYS}) key,
    (?:${SECRET_CODES}) code`,
    ANY_SECRET,
    where('secret', /^(?!\d{1,5}$|true$|false$|\d{4}-\d\d-\d\d)../s),
    'all',
  ),
  rule(
    'authorization, cookie, signature, assertion, pass, pin, t?otp, cv[vc], sid, auth, sig, [cx]srf, hmac, bearer',
    ANY_SECRET,
    RANDOM_SECRET,
    'all',
  ),
  rule(
    'session(?: state)?, salt, pepper',
    where('secret', /^(?=.{8})(?!\p{L}+(?: \p{L}+)*$)|^\S{16}/su),
    RANDOM_SECRET,
    'most',
  ),
  rule('(?:card|cc) number, credit card, pan', any('card'), where('card', LONG_NUMBER), 'most'),
  rule(
    `ssn, rrn, social security, res reg, resident (?:registration|reg|number|id(?= )),
    national (?:id|insurance|identity|identification), passport, tax (?:id|identifier|identification|number),
    (?:taxpayer|citizen) (?:id|number), nric, tin, nino, drivers?(?: s)? license, aadhaa?r, cpf, bsn, pesel, sin,
    nif, dni, id card, (?:id|identity|personal|license) number`,
    where('national-id', /\d/),
    where('national-id', /\d{4}/),
    'most',
  ),
  rule('resident', where('national-id', /^\d{6}/), where('national-id', /^\d{6}/)),
  rule(
    'iban, bban, clabe, aba, bsb, sort code, account (?:number|identification), routing(?: number)?',
    where('account', /\d/),
    LONG_ACCOUNT,
    'most',
  ),
  rule('e ?mail(?: address)?, mail address', where('email', /@/), undefined, 'most'),
  rule(
    'ip(?: v)?(?: \\d)?(?: address)?, ipv, forwarded, remote (?:address|host), (?:client|peer|source) address',
    where('ip', hasClientAddress),
    where('ip', hasClientAddress),
    'most',
  ),
  rule('mac address', any('ip')),
  rule('phone, (?:contact|sms|caller|callee) number, caller id', PHONE, where('phone', LONG_NUMBER), 'most'),
  rule('birth place, place of birth', ANY_ADDRESS, undefined, 'most'),
  rule(
    '(?:date of )?birth(?: (?:date|day|month|year|time))*',
    where('birth-date', /\d/),
    where('birth-date', DATE),
    'most',
  ),
  rule(
    `address, street(?: name)?, post(?:al)?(?: code)+, (?:house|building|flat|apartment) number, residence,
    domicile, (?:billing|shipping|delivery|home|mailing) (?:city|line)`,
    (value) =>
      hasClientAddress(value) ? 'ip' : /^(?:0x|\w+:\/\/|localhost|127\.)/.test(value) ? undefined : 'address',
    where('address', /^(?!\d{4}-\d\d-\d\d).*?(?:\d\D|\D\d|\S \S)/s),
    'most',
  ),
  rule('(?<!gl |ledger )account', LONG_ACCOUNT),
  rule(
    'key',
    where('secret', (value) => !/^[\da-f-]{36}$|\//i.test(value) && looksRandom(value, 16)),
  ),
]

const meanings = new LRUCache<string, Meaning>({ max: 5000, memoMethod: readName })

export function meaningOf(name: string): Meaning {
  return meanings.memo(name.slice(-MAX_NAME_TAIL))
}

function readName(name: string): Meaning {
  const terms = termsOf(name)
  const subject = terms.findLast((term) => !WRAPPERS.has(term) && !/^\d/.test(term))
  if (SWITCHES.test(terms[0] ?? '') && terms.length > 1) return { terms, subject, test: RANDOM_SECRET, isPlain: true }
  // `prompt_tokens` is a count.
  if (/tokens$/i.test(name)) return { terms, subject, test: where('secret', /\D/), covers: 'most' }
  const kind = kindByEnding(name)
  if (kind && kind !== 'phone') return { terms, subject, test: any(kind), covers: 'all' }
  return { terms, subject, ...(byRule(terms) ?? byPerson(terms) ?? (kind ? { test: PHONE } : byLastTerm(terms))) }
}

type Reading = Partial<Meaning> | undefined

export function lastWordOf(terms: string[]): string {
  return terms.findLast((term) => !/^\d/.test(term)) ?? ''
}

function isCarrier(term: string): boolean {
  return CARRIERS.has(term) || /^\d/.test(term)
}

function byRule(terms: string[]): Reading {
  const text = terms.join(' ')
  if (NOT_POSTAL.test(text)) return { isPlain: true }
  if (NOT_SECRET_KEY.test(text)) return undefined
  for (const { phrase, sure, unsure, covers } of RULES) {
    const rest = phrase.exec(text)?.[1]?.split(' ').slice(1)
    if (!rest || rest.some((term) => DESCRIBERS.has(term))) continue
    if (rest.every(isCarrier) || /^(?:of|for)$/.test(rest[0] as string)) return { test: sure, covers }
    if (unsure) return { test: unsure, covers: covers && 'most' }
  }
  return undefined
}

function byPerson(terms: string[]): Reading {
  const at = terms.lastIndexOf('name')
  if (at < 0) {
    const last = lastWordOf(terms)
    if (terms.join(' ') === 'login id') return { test: ANY_NAME }
    if (SURE_PERSONS.test(last)) return { test: where('name', /^\p{L}[\p{L}\p{M} .'-]+$/u) }
    return PERSONS.has(last) || last === 'by' ? { test: FULL_NAME } : undefined
  }
  const after = terms.slice(at + 1)
  if (after.some((term) => DESCRIBERS.has(term))) return undefined
  const styles = terms.slice(0, at)
  const owner = styles.findLast((term) => !NAME_STYLES.test(term) && !/^\d/.test(term))
  const isPersonal = (term = ''): boolean => NAME_PARTS.test(term) || PERSONS.has(term)
  if (isPersonal(owner) || after.some((term) => isPersonal(term) || term === 'card' || term === 'account'))
    return { test: ANY_NAME, covers: 'most' }
  if (owner === undefined || owner === 'account') {
    const isFull = styles.some((term) => /^(?:full|legal|real|nick)$/.test(term))
    return { needs: 'name', test: isFull ? ANY_NAME : undefined }
  }
  if (THINGS.has(owner) || owner === 'item') return { isPlain: true }
  return MAY_BE_PERSON.test(owner) ? { test: FULL_NAME } : {}
}

function byLastTerm(terms: string[]): Reading {
  const last = lastWordOf(terms)
  if (/^(?:value|content|data|text)$/.test(last)) return { needs: 'label' }
  if (/^(?:city|town|line \d)$/.test(terms.join(' '))) return { needs: 'address' }
  return { isPlain: last !== 'description' && last !== 'error' && last !== 'reason' && DESCRIBERS.has(last) }
}
