import fc from 'fast-check'

// Random documents, for property tests. Each has slots, in which the two sides of a pair may have different values.

const SLOT = '\u{f0000}'
const pick = (...texts: string[]) => fc.constantFrom(...texts)
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''))
const mostly = <T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<T>, weight = 8) =>
  fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 })
/** A few items, and now and then more than one pattern takes. */
const some = (item: fc.Arbitrary<string>) =>
  mostly(
    fc.array(item, { maxLength: 4 }),
    fc.tuple(item, item).map(([first, last]) => [...Array(41).fill(first.length < 60 ? first : ''), last]),
    12,
  ).map((items) => items.filter(Boolean))

export const uuid = (n: number) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`

export interface DocumentKind {
  type: string
  template: fc.Arbitrary<string>
  /** What may stand in a slot. The first two are UUIDs. */
  values: string[]
  /** What is put in at a random place, to break a document or to change what its bytes mean. */
  damage: string[]
}

const jsonSpace = mostly(pick(''), pick(' ', '\n\t', '\r\n'))
const jsonName = pick('"a"', '"b"', '"id"', '"c"', '"d"', '"é"', '"\\u0061"', '"__proto__"', '"a,\\"b"')
const jsonScalar = pick('0', '-1.5e3', '12345678901234567890', 'true', 'null', '""', '"한😀"', '"\\\\"', '"]},\\n"')

function jsonValue(depth: number): fc.Arbitrary<string> {
  const scalar = fc.oneof(pick(SLOT), jsonScalar)
  return depth === 0 ? scalar : fc.oneof(scalar, jsonContainer(depth))
}

function jsonContainer(depth: number) {
  const value = joined(jsonSpace, jsonValue(depth - 1), jsonSpace)
  const object = some(joined(jsonSpace, jsonName, jsonSpace, pick(':'), value)).map((members) => `{${members}}`)
  return fc.oneof(
    object,
    some(value).map((items) => `[${items}]`),
  )
}

const xmlName = pick('a', 'b', 'id', 'p:a', 'q:id', 'faultcode', '이름', 'a.b-c')
const xmlText = mostly(
  pick('', '', ' ', '\n  ', 'x', 'p:x', '한😀'),
  pick('&lt;', '&#x41;&#10;', ']', '\r\n', '<!-- <a> -->', '<![CDATA[<id>]]]>', `<![CDATA[<id>${SLOT}</id>]]>`, SLOT),
)
const xmlAttribute = mostly(
  pick(` id="${SLOT}"`, ` p:a='${SLOT}'`, ' b="1>"', ' c = "&amp;\t\r\n&#9;"', ' xmlns:p="u"', ' xmlns="v"'),
  pick(` xmlns:p="${SLOT}"`, ` xmlns="${SLOT}"`, ' xmlns:q="u"', ' xml:space="preserve"'),
)

function xmlElement(depth: number): fc.Arbitrary<string> {
  const leaf = fc.oneof(pick(SLOT), xmlText)
  const children = () => some(joined(xmlText, xmlElement(depth - 1))).map((all) => all.join(''))
  const attributes = fc.oneof(
    fc.constant([]),
    fc.uniqueArray(xmlAttribute, { maxLength: 3, selector: (text) => text.split('=')[0] }),
  )
  return fc
    .tuple(xmlName, attributes, depth === 0 ? leaf : fc.oneof(leaf, children()), mostly(pick(''), pick(' ')))
    .map(([name, all, inner, space]) =>
      inner ? `<${name}${all.join('')}>${inner}</${name}${space}>` : `<${name}${all.join('')}${space}/>`,
    )
}

const xmlProlog = mostly(
  pick('', '<?xml version="1.0" encoding="UTF-8"?>\n', '<!-- a-b -->'),
  pick('<!DOCTYPE a>', '<?pi x?>', "<?xml version='1.1' standalone='no' ?>", '\ufeff'),
)
const words = (text: string) => text.split(' ')

export const JSON_DOCUMENTS: DocumentKind = {
  type: 'application/json',
  template: joined(mostly(jsonSpace, pick('\ufeff')), jsonContainer(5), jsonSpace),
  values: [
    ...[uuid(1), uuid(2), '2027-01-01T00:00:00Z', '2027-01-01T00:00:01.5Z'].map((text) => `"${text}"`),
    ...words('1 1.0 12 1.5 -0 0 1e400 12345678901234567891 null false "1" "\\u0031" "[1]" "[1.0]" [] [1] {}'),
    ...words('"http://old/a" "http://new/a"'),
  ],
  damage: [...words('" \\ , : [ ] { } 0 - . e + \\u12 \\x tru ,] ,} "a":1, \t \n \0 \x1f \xa0 \ufeff /**/'), ' ', ''],
}

export const XML_DOCUMENTS: DocumentKind = {
  type: 'text/xml',
  template: joined(xmlProlog, xmlElement(6), pick('', '\n', '<!---->')),
  values: [
    ...[uuid(1), uuid(2), '2027-01-01T00:00:00Z', '2027-01-01T00:00:01.5Z'],
    ...words(' u v 1 1.5 &#49; <![CDATA[1]]> p:x q:x [1] [1.0] <a/> preserve http://old/a http://new/a'),
  ],
  damage: [
    ...words('< > & " \' / = : - -- 1 ]]> <![CDATA[ <!-- --> <a> </a> <a/> <?xml?> <?pi?> &x; &amp &#; &#0; &#X41;'),
    ...words('&#xD800; &#xFFFE; &#x110000; &#x1F600; &#065; \0 \x0b \uffff \r \xb7 \xd7 \u0300 \u200c 😀'),
    ...[' ', '', ' id="1"', ' b="2"', ' xml:space="x"', ' xmlns:p="w"'],
  ],
}

/** Two documents from one template. Either, both or neither may be damaged, in the same way if both are. */
export function documentPairs({ template, values, damage }: DocumentKind): fc.Arbitrary<[string, string]> {
  const value = pick(...values)
  const filling = fc.oneof(
    { arbitrary: fc.constant(values.slice(0, 2)), weight: 6 },
    { arbitrary: value.map((same) => [same, same]), weight: 2 },
    { arbitrary: fc.tuple(value, value), weight: 1 },
  )
  const harm = fc.record({
    sides: fc.constantFrom([], [], [], [0], [1], [0, 1], [0, 1]),
    at: fc.noBias(fc.nat(10_000)),
    cut: fc.nat(1),
    text: fc.noBias(pick(...damage)),
  })
  return fc
    .tuple(
      template.filter((text) => text.includes(SLOT)),
      fc.array(filling, { minLength: 1, maxLength: 4 }),
      harm,
    )
    .map(([whole, fillings, { sides, at, cut, text }]) => {
      const characters = [...whole]
      const damaged = characters.toSpliced(at % (characters.length + 1), cut, text).join('')
      const fill = (side: number) => {
        let slot = 0
        return (sides.includes(side) ? damaged : whole).replaceAll(SLOT, () => fillings[slot++ % fillings.length][side])
      }
      return [fill(0), fill(1)]
    })
}
