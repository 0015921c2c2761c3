import { expect, test } from 'vitest'
import { CONTEXT, typed } from '../../test/harness/responses.js'
import { createComparator } from './comparator.js'

const compare = createComparator({ rules: [], waivers: [], ignoreHeaders: [] })
const DECLARED = Object.entries({
  i: 'http://www.w3.org/2001/XMLSchema-instance',
  old: 'http://www.w3.org/1999/XMLSchema-instance',
  enc: 'http://schemas.xmlsoap.org/soap/encoding/',
  enc12: 'http://www.w3.org/2003/05/soap-encoding',
  env: 'http://www.w3.org/2003/05/soap-envelope',
  a: 'urn:bank',
  b: 'urn:bank',
  other: 'urn:shop',
}).map(([prefix, namespace]) => `xmlns:${prefix}="${namespace}"`)
const answer = (inner) => typed('text/xml', `<r ${DECLARED.join(' ')}>${inner}</r>`)
const verdictOn = (legacy, candidate) => compare(answer(legacy), answer(candidate), CONTEXT).verdict

test.each([
  ['<v enc:arrayType="a:Item[2]"/>', '<v enc:arrayType="b:Item[2]"/>'],
  ['<v enc:arrayType="a:Item[][2,3]"/>', '<v enc:arrayType="b:Item[][2,3]"/>'],
  ['<a:v enc:arrayType="a:Item[2]"/>', '<v xmlns="urn:bank" enc:arrayType="Item[2]"/>'],
  ['<a:v enc12:itemType="a:Item"/>', '<v xmlns="urn:bank" enc12:itemType="Item"/>'],
  ['<a:v old:type="a:Item"/>', '<v xmlns="urn:bank" old:type="Item"/>'],
  ['<v i:type="a:계좌"/>', '<v i:type=" b:계좌 "/>'],
  ['<faultcode>a:Client.Refused</faultcode>', '<faultcode>\n  b:Client.Refused\n</faultcode>'],
  ['<env:Value>env:Sender</env:Value>', '<Value xmlns="http://www.w3.org/2003/05/soap-envelope">Sender</Value>'],
  ['<types>a:Loan a:Card</types>', '<types>b:Loan a:Card</types>'],
])('a prefix in a value makes no difference: %s', (legacy, candidate) => {
  expect(verdictOn(legacy, candidate)).toBe('match')
})

test.each([
  ['<v enc:arrayType="a:Item[2]"/>', '<v enc:arrayType="b:Item[3]"/>'],
  ['<v enc:arrayType="a:Item[2]"/>', '<v enc:arrayType="other:Item[2]"/>'],
  ['<v i:type="a:Item"/>', '<v i:type="Item"/>'],
  ['<v>ask a:Loan</v>', '<v>ask b:Loan</v>'],
  ['<v>a:Loan x:Card</v>', '<v>b:Loan x:Card</v>'],
  ['<v> a:Loan</v>', '<v> Q{urn:bank}Loan</v>'],
])('a value differs by more than its prefix: %s and %s', (legacy, candidate) => {
  expect(verdictOn(legacy, candidate)).toBe('mismatch')
})
