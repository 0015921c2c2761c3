import { visible } from '../wording.js'

export interface TestCase {
  name: string
  outcome: 'passed' | 'failure' | 'error' | 'skipped'
  /** One line. */
  message: string
  detail?: string
}

export interface TestSuite {
  name: string
  seconds: number
  cases: TestCase[]
}

/** JUnit XML in the form that Maven Surefire writes, which CI servers read. Any string may come from traffic. */
export function renderJunit({ name, seconds, cases }: TestSuite): string {
  const count = (outcome: TestCase['outcome']): number => cases.filter((each) => each.outcome === outcome).length
  const totals = `tests="${cases.length}" failures="${count('failure')}" errors="${count('error')}"`
  const time = `time="${seconds.toFixed(3)}"`
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="understudy" ${totals} ${time}>`,
    `  <testsuite name="${escaped(name)}" ${totals} skipped="${count('skipped')}" ${time}>`,
    ...cases.map((each) => `    ${caseXml(name, each)}`),
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n')
}

function caseXml(suite: string, { name, outcome, message, detail = '' }: TestCase): string {
  const inner =
    outcome === 'passed'
      ? `<system-out>${escaped(message)}</system-out>`
      : `<${outcome} message="${escaped(message)}">${detail.split('\n').map(escaped).join('\n')}</${outcome}>`
  return `<testcase classname="${escaped(suite)}" name="${escaped(name)}" time="0">${inner}</testcase>`
}

/** XML has no way at all to hold most control characters, half a surrogate pair, U+FFFE or U+FFFF. */
function escaped(text: string): string {
  return visible(text)
    .replace(/[\ud800-\udfff\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)
}
