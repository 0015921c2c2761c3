import fc from 'fast-check'
import { expect, it } from 'vitest'
import { code } from './document.js'
import { renderCsv, renderJson } from './formats/data.js'
import { renderHtml } from './formats/html.js'
import { renderMarkdown } from './formats/markdown.js'
import { renderSlack, renderText } from './formats/text.js'

const documentWith = (text: string) => ({
  title: text,
  subtitle: text,
  sections: [
    {
      title: text,
      blocks: [
        { type: 'paragraph', text },
        { type: 'figures', figures: [{ label: text, value: text }] },
        { type: 'table', columns: ['Place', 'Count'], rows: [[code(text), 1200]] },
      ],
    },
  ],
})
const pieces = [
  '<b>',
  '</td>',
  '&',
  '"',
  '`',
  '```',
  '|',
  '\\',
  '\n',
  '\r',
  '\x1b[2J',
  '[a](b)',
  '*',
  '# ',
  '<!here>',
  'x',
]
const markup = fc.array(fc.constantFrom(...pieces), { minLength: 1 }).map((parts) => `a${parts.join('')}`)

it.each([
  ['HTML', (text) => renderHtml(documentWith(text)).match(/<[^>]*>/g)],
  [
    'Markdown',
    (text) =>
      renderMarkdown(documentWith(text))
        .replace(/\\./g, '')
        .match(/[<>`|*#[\]\n\r]/g),
  ],
  ['a terminal', (text) => renderText(documentWith(text)).match(/\p{Cc}/gu)],
  ['Slack', (text) => renderSlack(documentWith(text)).text.match(/[<>`]/g)],
])('no text changes the structure of %s', (_, structureWith) => {
  fc.assert(
    fc.property(markup, (text) => void expect(structureWith(text)).toEqual(structureWith('plain'))),
    { seed: 4 },
  )
})

it('gives any text back unchanged from JSON', () => {
  fc.assert(
    fc.property(markup, (text) => {
      expect(JSON.parse(renderJson(documentWith(text))).sections[0].rows).toEqual([{ Place: text, Count: 1200 }])
    }),
    { seed: 4 },
  )
})

it.each(['=1+1', '+1', '-1+1', '@SUM(A1)', '\t=1'])('keeps %j from being a formula in CSV', (formula) => {
  const csv = renderCsv(documentWith(formula))
  expect(csv).toContain(`"'${formula}",1200`)
  expect(csv).not.toContain(`"${formula}`)
})

it('aligns figures to the right in a terminal', () => {
  expect(renderText(documentWith('fee'))).toContain('  Place  Count\n  fee    1,200\n')
})

it('cuts a long Slack message inside its code block', () => {
  const rows = Array.from({ length: 1000 }, (_, n) => [`GET /${n}`])
  const sections = [{ title: 'APIs', blocks: [{ type: 'table', columns: ['API'], rows }] }]
  const { text } = renderSlack({ title: 'Report', sections }, 'https://console.example/reports')
  expect(text.length).toBeLessThan(4000)
  expect(text).toMatch(/…\n```\nhttps:\/\/console.example\/reports$/)
})
