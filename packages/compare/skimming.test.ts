import { parseXml, type XmlElement } from '@rgrove/parse-xml'
import fc from 'fast-check'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { type DocumentKind, documentPairs, JSON_DOCUMENTS, uuid, XML_DOCUMENTS } from '../../test/harness/documents.js'
import { contentOf, FORMATS, formatOf } from '../body/content.js'
import { scanRoot } from '../body/formats/xml-scanner.js'
import { FULL_LIMITS } from '../body/limits.js'
import { mediaOf } from '../body/media.js'
import { cursorOver } from '../model/paths/cursor.js'
import { createComparator } from './comparator.js'

const RUNS = { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 800) }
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

test.each(FORMATS.filter(({ skim }) => skim))('skimming changes no verdict and no difference (%#)', (format) => {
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

function treeOf({ name, attributes, children }: XmlElement): unknown {
  const inner = children.filter((child) => child.name || child.text)
  return [name, Object.entries(attributes), inner.map((child) => (child.name ? treeOf(child) : child.text))]
}

/** A text with each kind of damage at each place. */
function* damaged(text: string, { damage }: DocumentKind) {
  for (let at = 0; at <= text.length; at++) {
    for (const piece of damage) for (const cut of [0, 1]) yield text.slice(0, at) + piece + text.slice(at + cut)
  }
}

const SMALL_JSON = ' {"a":[-1.5e3,{"b\\n":"\\u00e9"},[[[[0]]]]], "c" : {"d":[true,null],"e":{}}}'
const SMALL_XML = `<?xml version="1.0"?><!--x--><r b="1"><a b="&lt;" id='2'>x&amp;<c/></a><a><![CDATA[<]]>&#9;</a></r>`

test('what the XML scanner accepts, the full parser reads in the same way', () => {
  const texts = [...fc.sample(documentPairs(XML_DOCUMENTS), RUNS).flat(), ...damaged(SMALL_XML, XML_DOCUMENTS)]
  const accepted = texts.filter((text) => scanRoot(text))
  expect(accepted.length).toBeGreaterThan(RUNS.numRuns)
  for (const text of accepted) expect(treeOf(scanRoot(text)), text).toEqual(treeOf(parseXml(text).root))
})

test.each([
  [JSON_DOCUMENTS, SMALL_JSON, JSON.parse],
  [XML_DOCUMENTS, SMALL_XML, parseXml],
])('no damage to a small document gets past skimming (%#)', (kind, small, parse) => {
  const open = (text: string) => contentOf({ headers: ['content-type', kind.type], body: Buffer.from(text) })
  const skims = (ours: string, theirs: string) =>
    open(ours).format.skim(open(ours), open(theirs), cursorOver([]), () => true)
  const accepted = [...damaged(small, kind)].filter(
    (text) => skims(text, text) || skims(text, small) || skims(small, text),
  )
  expect(accepted.length).toBeGreaterThan(100)
  for (const text of accepted) expect(() => parse(open(text).text()), text).not.toThrow()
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

test('a rule for one value of a duplicate key holds as well', () => {
  const texts = [1, 2].map((n) => `{"a":"${uuid(n)}","a":1}`)
  const rules = [EVERY_UUID, { at: '$.body.a[0]', as: 'timestamp' }]
  expect(compareBothWays('application/json', texts, { rules }).verdict).toBe('mismatch')
})

test('elements that agree under a rule may still give their children another meaning', () => {
  const rules = [{ at: '$.body.r["@{xml}space"]', as: 'pattern', pattern: '.+' }]
  const texts = ['default', 'preserve'].map((space) => `<r xml:space="${space}">\n<a/></r>`)
  expect(compareBothWays('text/xml', texts, { rules }).verdict).toBe('mismatch')
})
