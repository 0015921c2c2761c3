import { parseXml, type XmlElement } from '@rgrove/parse-xml'
import fc from 'fast-check'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { documentPairs, JSON_DOCUMENTS, uuid, XML_DOCUMENTS } from '../../test/harness/documents.js'
import { FORMATS, formatOf } from '../body/content.js'
import { scanRoot } from '../body/formats/xml-scanner.js'
import { FULL_LIMITS } from '../body/limits.js'
import { mediaOf } from '../body/media.js'
import { createComparator } from './comparator.js'

const RUNS = { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 3000) }
const KINDS = [JSON_DOCUMENTS, XML_DOCUMENTS]
const request = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
const context = { request, at: 0, legacyHosts: ['old'], candidateHosts: ['new'] }
const EVERY_UUID = { at: '$.body..*', as: 'uuid' }

afterEach(() => vi.restoreAllMocks())

/** The comparison, which must be the one that reading both bodies whole gives, and whether that was spared. */
function compareBothWays(type: string, texts: string[], policy: object, limits = FULL_LIMITS) {
  const compare = createComparator({ rules: [], waivers: [], ignoreHeaders: [], ...policy }, limits)
  const [ours, theirs] = texts.map((text) => ({
    status: 200,
    headers: ['content-type', type],
    body: Buffer.from(text),
  }))
  const skim = vi.spyOn(formatOf(mediaOf(type)), 'skim')
  const comparison = compare(ours, theirs, context)
  const wasSkimmed = skim.mock.results[0]?.value === true
  skim.mockReturnValue(false)
  expect(comparison).toEqual(compare(ours, theirs, context))
  skim.mockRestore()
  return { verdict: comparison.verdict, wasSkimmed }
}

const step = fc.constantFrom('.a', '.b', '.id', '.*', '..a', '..id', '..*', '[0]', '[1]', '[41]', '[*]', '..["@id"]')
const at = fc.array(step, { maxLength: 3 }).map((steps) => `$.body${steps.join('')}`)
const placed = (...sorts: object[]) =>
  fc.tuple(at, fc.constantFrom(...sorts)).map(([path, sort]) => ({ at: path, ...sort }))
const rule = placed(...['uuid', 'timestamp', 'unordered', 'json'].map((as) => ({ as })), {
  as: 'pattern',
  pattern: '.+',
})
const waiver = placed({}, { tolerance: 1 }, { nullAsAbsent: true }, { kind: 'value' })
const policies = fc.record({
  rules: fc
    .tuple(fc.constantFrom([EVERY_UUID], [EVERY_UUID], []), fc.array(rule, { maxLength: 3 }))
    .map((all) => all.flat()),
  waivers: fc.array(waiver, { maxLength: 1 }),
})
const limits = fc.constantFrom(256, 256, 256, 6, 3).map((depth) => ({ ...FULL_LIMITS, depth }))

test.each(FORMATS.filter(({ skim }) => skim))('skimming $types changes no verdict and no difference', (format) => {
  const kind = KINDS.find(({ type }) => formatOf(mediaOf(type)) === format)
  expect(kind, 'random documents for this format').toBeDefined()
  const seen = { skimmed: 0, match: 0, mismatch: 0, waived: 0, skipped: 0 }
  fc.assert(
    fc.property(documentPairs(kind), policies, limits, (texts, policy, limit) => {
      const { verdict, wasSkimmed } = compareBothWays(kind.type, texts, policy, limit)
      seen[wasSkimmed ? 'skimmed' : verdict]++
    }),
    RUNS,
  )
  expect(seen.skimmed).toBeGreaterThan(RUNS.numRuns / 20)
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(0)
})

test('what the XML scanner accepts, the full parser reads in the same way', () => {
  const plain = ({ name, attributes, children }: XmlElement) => [
    name,
    Object.entries(attributes),
    children
      .filter((child) => child.text !== '' || child.name)
      .map((child) => (child.name ? plain(child) : child.text)),
  ]
  let accepted = 0
  fc.assert(
    fc.property(documentPairs(XML_DOCUMENTS), ([text]) => {
      const root = scanRoot(text)
      if (!root) return
      accepted++
      expect(plain(root)).toEqual(plain(parseXml(text).root))
    }),
    RUNS,
  )
  expect(accepted).toBeGreaterThan(RUNS.numRuns / 2)
})

describe.each([
  [
    'application/json',
    {
      skimmed: [
        `{"id":"#","all":[${Array(500).fill('{"a":[1,{"b":"é"}]}')}]}`,
        `[${Array(500).fill('{"a":1}')},{"id":"#"}]`,
        ' { "a" : [ { "id" : "#" } , { "\\u0069d" : "#" } ] } ',
      ],
      mismatched: [
        '{"a":"{\\"id\\":\\"#\\"}"}',
        '{"id":1,"#":1}',
        ...['[1,]', '01', '1.', '"\t"', '"\\x"', '{"a" 1}', '[1}', 'nul'].map((bad) => `{"id":"#","a":${bad}}`),
        '{"id":"#"} x',
        '{"id":"#"',
      ],
    },
  ],
  [
    'text/xml',
    {
      skimmed: [
        `<?xml version="1.0"?><r><id>#</id><all>${'<a b="1"><c>é&amp;</c></a>\n'.repeat(500)}</all></r>`,
        `<r>${'<a>&#13;</a>'.repeat(500)}<id><![CDATA[#]]></id></r>`,
        '<s:r xmlns:s="u" id="#"><s:a/></s:r>',
      ],
      mismatched: [
        '<r><a><![CDATA[<id>#</id>]]></a></r>',
        '<r xmlns:p="#"><id/><p:a>1</p:a></r>',
        '<r xmlns:p="#"><id/><a>p:x</a></r>',
        ...['<a></b>', '<a b="1" b="1"/>', '<a xml:space="x"/>', '&x;', '&#0;', ']]>', '\x01', '<!-- -- -->'].map(
          (bad) => `<r><id>#</id><c>${bad}</c></r>`,
        ),
        '<r><id>#</id></r><r/>',
        '<r><id>#</id>',
      ],
    },
  ],
])('%s with a rule on each id', (type, { skimmed, mismatched }) => {
  const rules = ['$.body..id', '$.body..["@id"]'].map((path) => ({ at: path, as: 'uuid' }))
  const outcomeOf = (text: string) =>
    compareBothWays(
      type,
      [1, 2].map((n) => text.replaceAll('#', (_, i) => (text[i - 1] === '&' ? '#' : uuid(n)))),
      { rules },
    )

  test('is not read whole if only ids differ', () => {
    for (const text of skimmed) expect(outcomeOf(text), text).toEqual({ verdict: 'match', wasSkimmed: true })
  })

  test('mismatches if the id stands in another context, or the equal rest is malformed', () => {
    for (const text of mismatched) expect(outcomeOf(text).verdict, text).toBe('mismatch')
  })
})

test('a rule for one occurrence counts the equal ones before it', () => {
  const texts = [1, 2].map((n) => `<r xmlns:p="u"><a>1</a><b/> <p:a/><a>${uuid(n)}</a></r>`)
  const verdictAt = (index: number) =>
    compareBothWays('text/xml', texts, { rules: [{ at: `$.body.r.a[${index}]`, as: 'uuid' }] }).verdict
  expect([0, 1, 2].map(verdictAt)).toEqual(['mismatch', 'mismatch', 'match'])
})
