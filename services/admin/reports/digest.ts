import { parseApiName } from '../../../packages/model/settings/api-name.js'
import type { Rollback } from '../../../packages/model/settings/cutover.js'
import { ROLLBACK_WORDS } from '../../../packages/model/settings/cutover-bounds.js'
import { type Document, paragraph, tableOr } from '../../../packages/report/document.js'
import { comparedIn, counted, shareText } from '../../../packages/report/wording.js'
import type { NewFinding } from '../../../packages/store/reports/deliveries.js'
import type { Period } from '../../../packages/store/reports/period.js'
import type { ApiView } from '../../../packages/store/verdicts/read-apis.js'

const MAX_ROWS = 15

// Webhook messages hold only figures, fixed words and text that operators typed. Places, patterns,
// builds and the names of discovered APIs all come from traffic, and stay in the console.

/** An API's name for the webhook. A discovered API's path came from traffic, so its id is given instead. */
export function publicName({ id, name, source }: Pick<ApiView, 'id' | 'name' | 'source'>): string {
  return source === 'discovered' ? `${parseApiName(name).method} (discovered API ${id})` : name
}

/** `report` gives only its dates and its first section, the summary. */
export function reportDigest(title: string, report: Document, period: Period, apis: ApiView[]): Document {
  const rows = apis
    .map((api) => ({ api, counts: period.apis[api.id]?.counts ?? {} }))
    .filter(({ counts }) => counts.mismatch)
    .sort((a, b) => (b.counts.mismatch ?? 0) - (a.counts.mismatch ?? 0))
    .slice(0, MAX_ROWS)
    .map(({ api, counts }) => [publicName(api), counts.mismatch ?? 0, shareText(counts.match ?? 0, comparedIn(counts))])
  const worst = { title: 'Most mismatches', blocks: [tableOr('None.', ['API', 'Mismatches', 'Match rate'], rows)] }
  return { title: `Understudy: ${title}`, subtitle: report.subtitle, sections: [...report.sections.slice(0, 1), worst] }
}

export function newFindingsDigest(newFindings: NewFinding[]): Document {
  const rows = newFindings.slice(0, MAX_ROWS).map(({ apiId, api, source, kind, place, count }) => {
    const part = ['body', 'headers', 'status', 'rows'].find((name) => place.startsWith(`$.${name}`))
    return [publicName({ id: apiId, name: api, source }), kind, part ?? 'response', count]
  })
  const writes = newFindings.filter(({ write }) => write).length
  return {
    title: `Understudy: ${counted(newFindings.length, 'new finding')}${writes ? `, ${writes} on writes` : ''}`,
    sections: [
      { title: 'The commonest', blocks: [{ type: 'table', columns: ['API', 'Kind', 'In', 'Exchanges'], rows }] },
    ],
  }
}

export function rollbackDigest(api: ApiView, { cause, detail }: Rollback): Document {
  const share = shareText(api.settings.cutover.share, 1)
  const why = `${ROLLBACK_WORDS[cause]}.${detail ? ` ${detail}` : ''}`
  const text = `The candidate was serving ${share} of it, and ${why} Legacy now serves all of it.`
  return {
    title: `Understudy: ${publicName(api)} was rolled back`,
    sections: [{ title: 'Cutover', blocks: [paragraph(text)] }],
  }
}
