import { type ReactNode, useState } from 'react'
import { Link } from 'wouter'
import { numberText, ruleText, visible } from '../../../packages/report/wording.js'
import type { Finding } from '../../../packages/store/verdicts/read-findings.js'
import { download, useLive } from '../client.js'
import { momentText } from '../format.js'
import { STATE_LABELS, StateBadge } from '../parts/findings.js'
import { Action } from '../parts/forms.js'
import { Ago, ApiName, Empty, Facts, Loaded, Page, useChoice } from '../parts/layout.js'
import { ExamplePanels } from './example.js'
import { Triage } from './triage.js'

export function FindingView({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useLive<Finding>(`/findings/${id}?examples=summary`)}>
      {(finding) => {
        const { triage, firstBuild, lastBuild } = finding
        return (
          <Page
            title={visible(finding.title)}
            heading={
              <span className="row">
                {visible(finding.title)} <StateBadge finding={finding} />
              </span>
            }
            above={
              <>
                <Link href="/causes">Causes</Link> /{' '}
                <Link href={`/causes/${finding.causeId}`}>This cause in all APIs</Link>
              </>
            }
            below={
              <>
                <code>{finding.place}</code> in{' '}
                <Link href={`/apis/${finding.apiId}`}>
                  <ApiName name={finding.api} />
                </Link>
              </>
            }
            actions={
              <>
                {finding.examples.length > 0 && (
                  <Action reads run={() => download(`/findings/${finding.id}/export`)}>
                    Export examples
                  </Action>
                )}
                <Triage finding={finding} />
              </>
            }
          >
            {triage && (
              <p className="notice">
                <span>
                  <b>{triage.state === 'open' ? 'Reopened' : STATE_LABELS[triage.state]}</b> · {triage.by},{' '}
                  {momentText(triage.at)}
                  {triage.note && `: “${triage.note}”`}
                  {triage.state !== finding.state && '. It has shown again since.'}
                </span>
              </p>
            )}
            <div className="panel">
              <Facts
                className="figures"
                facts={{
                  Exchanges: numberText(finding.count),
                  'Right on a retry': finding.intermittent > 0 ? numberText(finding.intermittent) : undefined,
                  'Breaks the rule': finding.rule ? `${ruleText(finding.rule)} at ${finding.rule.at}` : undefined,
                  'First seen': <Ago at={finding.firstSeen} />,
                  'Last seen': <Ago at={finding.lastSeen} />,
                  Build: (
                    <code>{firstBuild === lastBuild ? lastBuild || 'unnamed' : `${firstBuild} → ${lastBuild}`}</code>
                  ),
                }}
              />
            </div>
            <Examples finding={finding} />
          </Page>
        )
      }}
    </Loaded>
  )
}

function Examples({ finding }: { finding: Finding }): ReactNode {
  const [linked, choose] = useChoice<string>('example', '')
  // Newer examples keep arriving, and must not take the place of the one that is being read.
  const [held, hold] = useState(finding.examples.find(({ id }) => id === linked) ?? finding.examples[0])
  const shown = held ?? finding.examples[0]
  if (!shown)
    return (
      <div className="panel">
        <Empty title="No example is kept">
          Old examples are pruned. The next exchange that shows this finding leaves a new one.
        </Empty>
      </div>
    )
  const examples = finding.examples.some(({ id }) => id === shown.id) ? finding.examples : [...finding.examples, shown]
  return (
    <>
      {linked && linked !== shown.id && (
        <p className="notice">The example in this link is no longer kept. This is a newer one.</p>
      )}
      <fieldset className="examples" aria-label="Examples">
        {examples.map((example) => (
          <button
            key={example.id}
            type="button"
            aria-pressed={example.id === shown.id}
            onClick={() => {
              hold(example)
              choose(example.id)
            }}
          >
            <code>{example.url.slice(0, 200)}</code>
            <small>
              <Ago at={example.at} />
            </small>
          </button>
        ))}
      </fieldset>
      <ExamplePanels key={shown.id} finding={finding} id={shown.id} />
    </>
  )
}
