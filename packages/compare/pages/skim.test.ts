import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { judgeWith } from '../../../test/harness/judge.js'
import { csrfField, page, token } from '../../../test/harness/pages.js'
import { CONTEXT } from '../../../test/harness/responses.js'
import { differOnlyInTokens } from './skim.js'

vi.mock('./skim.js', { spy: true })
const RUNS = { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 3000) }
const judge = judgeWith()

/** Compares two pages with skipping and without, which must give the same. `@` stands for a token. */
function bothWays(ours: string, theirs = ours) {
  const [legacy, candidate] = [ours, theirs].map((text, side) => page(text.replaceAll('@', token(side))))
  const skim = vi.mocked(differOnlyInTokens).mockReset()
  const comparison = judge.compare({ legacy, candidate, context: CONTEXT })
  const wasSkipped = skim.mock.results[0]?.value === true
  skim.mockReturnValue(false)
  expect(comparison).toEqual(judge.compare({ legacy, candidate, context: CONTEXT }))
  return wasSkipped ? 'skipped' : comparison.verdict
}

const FIELD = csrfField('@')

test.each([
  `<!DOCTYPE html><html><head><title>a < b</title><script nonce="@">if (i<n) a("<p>")</script><body><form>${FIELD}`,
  `<script><!--\n a()\n//--></script><svg><title>Icon</title><path d="M0"/></svg><script>a<b</script>${FIELD}<p>end`,
  `<!-- <textarea> --><p title='<script>'>Don't <A HREF=/a;jsessionid=@ class="x">a</A><textarea>&lt;</textarea>${FIELD}`,
])('%s is not parsed', (text) => expect(bothWays(text)).toBe('skipped'))

test.each([
  ...['script', 'style', 'textarea', 'title', 'xmp', 'iframe', 'noembed', 'noframes', 'plaintext'].map(
    (tag) => `<${tag}>`,
  ),
  '<p><!--[if IE]>',
  "<p title='>",
  '<script><!--<script></script>-->',
  '<textarea title="</textarea>">',
  '<svg><![CDATA[ > ',
  "<svg><script>'<a title='</script>",
])('a field after %s is no token', (start) => expect(bothWays(`${start}${FIELD}'>-->`)).toBe('mismatch'))

test('a long page is skipped as a short one is, and a difference anywhere in it is found', () => {
  const long = `<script>${'a<b;'.repeat(900)}</script>${`<p class="é">1</p>${FIELD}`.repeat(300)}`
  expect(bothWays(long)).toBe('skipped')
  for (const { index } of [...long.matchAll(/1|;/g)].filter((_, i) => i % 150 === 149))
    expect(bothWays(long, `${long.slice(0, index)}2${long.slice(index + 1)}`)).toBe('mismatch')
  expect(bothWays('<p title="é">', '<p title="&Atilde;&copy;">')).toBe('mismatch')
})

test('skipping changes no verdict and no difference', () => {
  const tags =
    'script style textarea title svg math select template table col noscript frameset desc foreignObject p a b'
  const scraps = [
    '<',
    '>',
    '"',
    "'",
    '=',
    ' ',
    '/',
    '<!--',
    '-->',
    '--!>',
    '<!--[if ',
    '<![CDATA[',
    ']]>',
    '<?',
    '<!d',
    '</',
  ]
  const piece = fc.oneof(
    fc.constantFrom(...tags.split(' ').flatMap((tag) => [`<${tag}>`, `</${tag}>`, `<${tag}/>`, `<${tag}>x</${tag}>`])),
    fc.constantFrom(
      ...scraps,
      '<a b=',
      '<a =',
      '<a b=c=',
      '<a=',
      "<a b='",
      '<a b="',
      'x',
      '\0',
      '\r',
      '&amp',
      'é',
      '<script>',
      '</script>',
    ),
    fc.constantFrom(FIELD, FIELD, '<a href=/a;jsessionid=@>', '<script nonce=@>', '<meta content=@ name=_csrf>'),
    fc.constantFrom(FIELD, FIELD, '<p>', '<input type=text type=hidden name=_csrf value=@>', '<b nonce="@">', '@'),
  )
  const change = fc.option(fc.tuple(fc.nat(), piece), { freq: 2 })
  const seen = { skipped: 0, match: 0, mismatch: 0 }
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 8 }), change, (pieces, changed) => {
      const theirs = changed ? pieces.with(changed[0] % pieces.length, changed[1]) : pieces
      seen[bothWays(pieces.join(''), theirs.join(''))]++
    }),
    RUNS,
  )
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(RUNS.numRuns / 30)
})
