import fc from 'fast-check'
import mysql2 from 'mysql2'
import { describe, expect, it } from 'vitest'
import { classify } from './classify.js'
import { tokenize, withoutLiterals } from './tokens.js'

const OPTIONS = { seed: 20270102, numRuns: 500 }
const textOf = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 14, size: 'max' }).map((each) => each.join(''))
const awkward = textOf("'", '"', '`', '\\', ';', '(', ')', '?', '#', '-- ', '/*', '*/', '\n', 'COMMIT', '1', '원')

describe("MySQL's tokens", () => {
  it('keep a quoted value or name whole, with and without backslash escapes', () => {
    const property = fc.property(awkward, fc.boolean(), (text, escapes) => {
      const literal = escapes ? mysql2.escape(text) : `'${text.replaceAll("'", "''")}'`
      const name = mysql2.escapeId(`a${text}`, true)
      const sql = `UPDATE ${name} SET v = ${literal}`
      expect(classify(`${sql}; COMMIT`, escapes)).toMatchObject([
        { text: sql, analysis: { dml: { tables: [{ name: `a${text}` }] } } },
        { kind: 'commit' },
      ])
      expect(withoutLiterals(tokenize(sql, escapes))).toBe(`UPDATE ${name} SET v = ?`)
    })
    fc.assert(property, OPTIONS)
  })

  it('leave any malformed statement for the server to judge', () => {
    const verb = fc.constantFrom('INSERT', 'REPLACE', 'UPDATE', 'DELETE', 'SET', 'WITH', 'CALL', '')
    const rest = textOf(
      ' t',
      '.',
      ',',
      '(',
      ')',
      ' SET',
      ' FROM',
      ' USING',
      ' VALUES',
      ' ON DUPLICATE',
      '=',
      "'",
      ' USE',
      ';',
      ' ORDER',
    )
    const property = fc.property(verb, rest, (first, more) => classify(first + more).length > 0)
    fc.assert(property, OPTIONS)
    expect(classify(`SELECT ${'('.repeat(100_000)}`)).toMatchObject([{ kind: 'read' }])
  })

  it('show no number, string or comment in a kept statement', () => {
    const sql = `INSERT /* a */ INTO t1 VALUES (-1.5e3, .5, 0xFF, "b\\"", _utf8mb4'c', 2x) # d`
    expect(withoutLiterals(tokenize(sql, true))).toBe('INSERT INTO t1 VALUES (-?, ?, ?, ?, _utf8mb4?, 2x)')
  })
})
