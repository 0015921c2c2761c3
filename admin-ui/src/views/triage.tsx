import { type ReactNode, useEffect, useRef } from 'react'
import { counted } from '../../../packages/report/wording.js'
import type { Finding } from '../../../packages/store/verdicts/read-findings.js'
import type { Preview } from '../../../services/admin/findings/preview.js'
import type { DecisionInput } from '../../../services/admin/findings/triage-routes.js'
import { call, change, useAction } from '../client.js'
import { Action, DialogButton, Failure, Field, type Fields, fieldsOf, Tick } from '../parts/forms.js'
import { Badge, Loading } from '../parts/layout.js'
import { RuleFields, ruleOf, termsOf, WaiverFields } from '../parts/policy.js'
import { type Columns, List } from '../parts/tables.js'

const TYPING_PAUSE_MS = 300

const ruling = (fields: Fields): DecisionInput => ({
  state: 'ruled',
  rule: ruleOf(fields),
  everywhere: !!fields.everywhere,
})
const waiving = (fields: Fields): DecisionInput => ({
  state: 'waived',
  ...termsOf(fields),
  everywhere: !!fields.everywhere,
})

export function Triage({ finding }: { finding: Finding }): ReactNode {
  const decide = (body: DecisionInput, { id, revision }: Finding): Promise<unknown> =>
    change({ method: 'POST', path: `/findings/${id}/triage`, body, revision })
  if (finding.state !== 'open') return <Action run={() => decide({ state: 'open' }, finding)}>Reopen</Action>
  const { suggestion, kind, place, id } = finding
  return (
    <>
      <DialogButton
        label={suggestion ? 'Accept suggested rule' : 'Add rule'}
        className={suggestion ? 'primary' : undefined}
        title="This value is only representation"
        verb="Accept rule"
        subject={finding}
        submit={(fields, seen) => decide(ruling(fields), seen)}
      >
        <RuleFields rule={suggestion ?? { at: place }} />
        <Tick label="For all APIs" name="everywhere" />
        <LivePreview id={id} decisionOf={ruling} />
      </DialogButton>
      <DialogButton
        label="Waive"
        title="Accept this difference"
        subject={finding}
        submit={(fields, seen) => decide(waiving(fields), seen)}
      >
        <p className="muted">
          The waiver accepts only {kind === 'status' ? 'one pair of statuses' : 'this kind of difference'} at{' '}
          <code>{place}</code>. Exchanges that need it count toward readiness, which names it, unless it covers most of
          a body.
        </p>
        <WaiverFields ofStatus={kind === 'status'} statusHint="Empty for the pair that the examples show." />
        <Tick label="For all APIs" name="everywhere" />
        <LivePreview id={id} decisionOf={waiving} />
      </DialogButton>
      <DialogButton
        label="Bug in legacy"
        title="The candidate is right"
        verb="Mark"
        subject={finding}
        submit={({ note }, seen) => decide({ state: 'legacy-bug', note }, seen)}
      >
        <p className="muted">
          It leaves the open causes. Its exchanges stay mismatches until legacy is fixed or the difference is waived.
        </p>
        <Field label="Note" name="note" maxLength={1000} spellCheck />
      </DialogButton>
      <DialogButton
        label="Mark fixed"
        title="The candidate has been fixed"
        subject={finding}
        submit={({ note }, seen) => decide({ state: 'fixed', note }, seen)}
      >
        <p className="muted">Mark it once the fix is deployed: it opens again as soon as a later exchange shows it.</p>
        <Field label="Note" name="note" maxLength={1000} spellCheck />
      </DialogButton>
    </>
  )
}

const PREVIEW: Columns<Preview['examples'][number]> = {
  Example: ({ url }) => <code>{url.slice(0, 200)}</code>,
  Explained: ({ explained }) => <code className="good">{explained.join(', ')}</code>,
  'Still differs': ({ remaining, undecided, broken }) => (
    <>
      <code>{remaining.join(', ')}</code> {badges(undecided, 'warn', 'is masked, so this cannot be tried here')}
      {badges(broken, 'bad', 'does not fit')}
    </>
  ),
}

function badges(places: string[], tone: string, why: string): ReactNode {
  return places.map((place) => <Badge key={place} tone={tone}>{`${place} ${why}`}</Badge>)
}

/** Follows the form that it stands in. */
function LivePreview({ id, decisionOf }: { id: string; decisionOf(fields: Fields): DecisionInput }): ReactNode {
  const output = useRef<HTMLOutputElement>(null)
  const { mutate, data, error, isPending } = useAction((body: DecisionInput) =>
    call<Preview>({ method: 'POST', path: `/findings/${id}/preview`, body }),
  )
  useEffect(() => {
    const form = output.current?.form as HTMLFormElement
    let timer: number | undefined
    let asked = ''
    function ask(): void {
      // The reason has no bearing on what a waiver covers.
      const fields = { ...fieldsOf(form), reason: 'preview' }
      if (form.querySelector(':invalid:not([name=reason])') || asked === JSON.stringify(fields)) return
      asked = JSON.stringify(fields)
      mutate(decisionOf(fields))
    }
    function changed(): void {
      clearTimeout(timer)
      timer = window.setTimeout(ask, TYPING_PAUSE_MS)
    }
    form.addEventListener('input', changed)
    ask()
    return () => {
      clearTimeout(timer)
      form.removeEventListener('input', changed)
    }
  }, [mutate, decisionOf])

  const examples = data?.examples ?? []
  const cleared = examples.filter(
    ({ explained, undecided, remaining, broken }) =>
      explained.length > 0 && undecided.length + remaining.length + broken.length === 0,
  )
  return (
    <div className="preview">
      <output ref={output}>
        {data &&
          `Of ${counted(examples.length, 'kept example')}, this explains a difference in ${examples.filter(({ explained }) => explained.length > 0).length}, and leaves ${cleared.length} with none.`}
      </output>
      <Failure error={error} />
      {isPending && <Loading />}
      {examples.length > 0 && <List label="Preview" rows={examples} columns={PREVIEW} />}
    </div>
  )
}
