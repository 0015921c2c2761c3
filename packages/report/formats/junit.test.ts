import { parseXml, type XmlElement } from '@rgrove/parse-xml'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { renderJunit } from './junit.js'

const elements = (parent: XmlElement | null) =>
  parent?.children.filter(({ type }) => type === 'element') as XmlElement[]
const suiteOf = (xml: string) => elements(parseXml(xml).root)[0] as XmlElement

describe('JUnit XML', () => {
  it('counts each outcome', () => {
    const cases = (['passed', 'failure', 'failure', 'error', 'skipped'] as const).map((outcome) => {
      return { name: outcome, outcome, message: 'm' }
    })
    const suite = suiteOf(renderJunit({ name: 's', seconds: 1.5, cases }))
    expect(suite.attributes).toMatchObject({ tests: '5', failures: '2', errors: '1', skipped: '1', time: '1.500' })
    expect(elements(suite).map((each) => elements(each)[0]?.name)).toEqual([
      'system-out',
      'failure',
      'failure',
      'error',
      'skipped',
    ])
  })

  it('is well-formed and gains no element, whatever the texts hold', () => {
    const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('<a/>', ']]>', '"', '\0', '\ud800', '\uffff'))
    const text = fc.array(piece).map((pieces) => pieces.join(''))
    const property = fc.property(text, (name) => {
      const xml = renderJunit({ name, seconds: 0, cases: [{ name, outcome: 'failure', message: name, detail: name }] })
      const [failure, ...others] = elements(suiteOf(xml)).flatMap(elements)
      expect([...others, ...elements(failure as XmlElement)]).toEqual([])
    })
    fc.assert(property, { seed: 1, numRuns: 200 })
  })
})
