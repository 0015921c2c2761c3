// Values that name a type or a fault, such as `soap:Server`, mean the same under any prefix for their namespace.

/** Namespaces by prefix. The default namespace has the empty prefix. */
export type Prefixes = Record<string, string>

const NAME = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_.·-]*`
/** SOAP 1.1 §5.4.2 puts an array's dimensions after its type: `xsd:int[][2,3]`. */
const QUALIFIED_NAME = new RegExp(String.raw`^(?:(${NAME}):)?(${NAME}(?:\[[\d,]*\])*)$`, 'u')
const STARTS_WITH_PREFIX = /^\s*[^\s\d:][^\s:]*:[^\s\d/]/
const SPACE = /([ \t\r\n]+)/

const SOAP_12 = 'http://www.w3.org/2003/05/soap-envelope'

/** The attributes whose schemas make their values names, even without a prefix. */
const NAME_ATTRIBUTES = new Set([
  '@{http://www.w3.org/2001/XMLSchema-instance}type',
  '@{http://www.w3.org/1999/XMLSchema-instance}type',
  '@{http://schemas.xmlsoap.org/soap/encoding/}arrayType',
  '@{http://schemas.xmlsoap.org/wsdl/}arrayType',
  '@{http://www.w3.org/2003/05/soap-encoding}itemType',
])

/** `key` is the attribute's name as `@{namespace}name`. */
export function attributeValue(key: string, value: string, prefixes: Prefixes): string {
  return (NAME_ATTRIBUTES.has(key) && expanded(value.trim(), prefixes, true)) || resolved(value, prefixes)
}

/** The text of an element without children. `name` is its local name. */
export function elementText(namespace: string, name: string, text: string, prefixes: Prefixes): string {
  const isFaultCode = name === 'faultcode' || (name === 'Value' && namespace === SOAP_12)
  return (isFaultCode && expanded(text.trim(), prefixes, namespace === SOAP_12)) || resolved(text, prefixes)
}

/** Expands a value that consists of names with declared prefixes. Any other cannot be mistaken for the result. */
function resolved(value: string, prefixes: Prefixes): string {
  if (STARTS_WITH_PREFIX.test(value)) {
    const pieces = value.split(SPACE).map((piece, i) => (i % 2 || !piece ? piece : expanded(piece, prefixes, false)))
    if (!pieces.includes(undefined)) return pieces.join('')
  }
  return /^\s*Q\{/.test(value) ? `Q{}${value}` : value
}

/** A name as XPath spells it out: `Q{namespace}Server`. */
function expanded(text: string, prefixes: Prefixes, mayBeBare: boolean): string | undefined {
  const [, prefix, name] = QUALIFIED_NAME.exec(text) ?? []
  const namespace = prefix ? prefixes[prefix] : mayBeBare ? (prefixes[''] ?? '') : undefined
  return name && namespace !== undefined ? `Q{${namespace}}${name}` : undefined
}
