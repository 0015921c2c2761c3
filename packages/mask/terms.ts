import { wordsOf } from '../apis/words.js'
import { wordSet } from '../runtime/word-set.js'

// Brings the many spellings of a field's name to one: `USRPWDENC` and `user_password_encrypted` give the same terms.

/** Each term, with the words that stand for it. */
const SPELLINGS: Record<string, string> = {
  account: 'acc acct accnt acnt konto 계좌',
  'account number': 'acno kontonummer',
  address: 'addr adr adres adresse direccion anschrift 주소',
  birth:
    'birthday birthdate bday brth brdt brthdy dob born geburtsdatum gbdat naissance nacimiento nascimento 생년월일 생일',
  card: '카드',
  code: 'cd',
  confirm: 'confirmation confirmed again repeat',
  count: 'cnt',
  creditor: 'cdtr',
  debtor: 'dbtr',
  credential: 'cred',
  customer: 'cust cstmr 고객',
  date: 'dt ymd',
  employee: 'emp',
  encrypted: 'enc crypt crypted cipher',
  'first name': 'fname forename vorname prenom',
  'full name': '성명',
  hash: 'hashed digest',
  holder: 'cardholder 예금주',
  'last name': 'lname surname nachname apellido',
  license: 'licence',
  member: 'mbr mber 회원',
  name: 'nm 이름',
  'nick name': 'nickname',
  number: 'no num nbr nr numero 번호',
  password: 'passwd passw pswd pwd pw passphrase passcode passwort 비밀번호',
  phone:
    'tel telf telephone landline telefon telefono cellphone mobile mob cell mbl mbtl hp msisdn fax whatsapp 전화 휴대폰 연락처',
  'post code': 'postcode zip plz 우편',
  private: 'priv',
  product: 'prod prd prdt 상품',
  receiver: 'recv rcvr rcv',
  resident: 'jumin 주민등록 주민',
  session: 'sess',
  street: 'strt stras strasse calle',
  token: 'tok tkn',
  user: 'usr',
  'user name': 'uname',
  value: 'val',
}
const TERM_OF = new Map(
  Object.entries(SPELLINGS).flatMap(([term, words]) => words.split(' ').map((word) => [word, term] as const)),
)

/** They say in which form a value is held, or which part of it: `tokenValue`, `phone1`, `ssnBack`. */
export const CARRIERS = wordSet(`
  back base blob bytes confirm current data detail e en encoded encrypted eng first formatted front full hash head hex
  home info json kana kanji ko kor last line list local masked md mid middle new normalized number office old one part
  plain prefix primary raw second secondary sha str string suffix tail text two value work`)

/** They make a field one that describes a value, and does not hold it: `tokenCount`, `passwordChangedAt`. */
export const DESCRIBERS = wordSet(`
  age algorithm alg allowed amount area at attempt balance brand build carrier category changed color consent count
  country created currency date description disabled domain duration enabled endpoint error exp expiration expire expired
  expiry fee field flag format header host id idx index issued issuer kind label len length level lifetime limit link
  max method min mode model name option page param path policy port price provider quantity rate reason remaining
  required requirement rule scheme scope score sent seq size sku slug source state status strategy strength symbol time
  timeout timestamp title total ttl type updated uri url usage used uuid valid validity verified version yn`)

/** Somebody whose `name` is personal. */
export const PERSONS = wordSet(`
  applicant approver assignee attendee attn author beneficiary billing borrower buyer candidate ceo client committer consignee
  contact counterparty creator creditor customer debtor depositor doctor driver employee father follower friend guardian
  guest holder insured kin landlord manager me member mother nominee orderer owner participant passenger patient payee payer
  people person player policyholder profile receiver recipient remitter reporter requester reviewer sender shipping shopper signer
  spouse staff student subscriber teacher traveler traveller user visitor witness writer`)

/** Something whose `name` is not. */
export const THINGS = wordSet(`
  album app application article bank book branch brand bucket campaign carrier catalog category channel city class
  collection column company country course currency department event exchange feature file folder fund goods group host
  hotel instrument job label language menu merchant model movie option org organization package permission plan price product
  project queue region repo repository restaurant role school security service shop sku stock store table tag team
  template ticker topic variant venue warehouse`)

/** They hold other fields and say nothing about them. */
export const WRAPPERS = wordSet(`
  all attribute body content data detail dto edge embedded entity entry envelope field info item list master node object
  page payload query record request response result return row search text value vo`)

const OTHERS = `
  access activation api auth authorization backup bypass cc cookie csrf cvc cvv day db display email encryption family
  forwarded from given iban identification identifier identity ip jwt key legal login maiden mail month national nick of on otp pan pass passport pin post
  postal real recovery refresh reg remote reset resident routing rrn screen secret security sid signature signing social
  sort ssn tax to verification year`
const LEXICON = wordSet(
  [...TERM_OF, ...CARRIERS, ...DESCRIBERS, ...PERSONS, ...THINGS, ...WRAPPERS, OTHERS].flat().join(' '),
)
/** These tell even in the middle of a word that is otherwise unknown. */
const STEMS = new RegExp(
  `(passw(?:or)?d|pwd|secret(?!ar|ion)|token(?!i[sz])|apikey|sess(?:ion)?id|credential|address(?!e[de]|ing)|birth(?:day|date)?|${[
    ...TERM_OF.keys(),
  ]
    .filter((word) => /^[가-힣]/.test(word))
    .join('|')})`,
)
const MAX_WORD_LENGTH = 16

/** The words of a name, each in its one spelling and in the singular. */
export function termsOf(name: string): string[] {
  return wordsOf(name)
    .flatMap((word) => split(word) ?? word.split(STEMS).flatMap((piece) => split(piece) ?? piece))
    .flatMap((word) => (word ? (TERM_OF.get(word) ?? word).split(' ') : []))
}

function singularOf(word: string): string | undefined {
  if (LEXICON.has(word)) return word
  if (!word.endsWith('s') || word.length < 4) return undefined
  return [word.slice(0, -1), word.replace(/ies$/, 'y').replace(/(?<=ss|ch)es$/, '')].find((each) => LEXICON.has(each))
}

/** The known words that were run together to make a word, if it consists of nothing else. */
function split(word: string): string[] | undefined {
  const whole = singularOf(word)
  if (whole || word.length < 4) return whole ? [whole] : undefined
  /** The fewest words that the rest makes up, by where the rest starts. */
  const rests: (string[] | undefined)[] = []
  for (let start = word.length - 2; start >= 0; start--) {
    const last = singularOf(word.slice(start))
    if (last) rests[start] = [last]
    for (let end = Math.min(start + MAX_WORD_LENGTH, word.length - 2); !rests[start] && end >= start + 2; end--) {
      const rest = rests[end]
      if (rest && LEXICON.has(word.slice(start, end))) rests[start] = [word.slice(start, end), ...rest]
    }
  }
  return rests[0]
}
