import { type ComponentProps, type ReactNode, useContext, useState } from 'react'
import type { Rule, Waiver } from '../../../packages/model/settings/rule.js'
import { KIND_TERMS, ruleText, waiverTerms } from '../../../packages/report/wording.js'

import { change, SessionContext } from '../client.js'
import { Choice, DialogButton, Field, type Fields, Tick } from './forms.js'
import { Attributed, Empty, Panel } from './layout.js'
import { List } from './tables.js'

const SHAPES: Record<Rule['as'], string> = {
  uuid: 'A UUID',
  timestamp: 'A time',
  pattern: 'Text that fits a pattern',
  unordered: 'A list in any order',
  json: 'JSON inside a string',
  jwt: 'A JWT with the same claims and lifetime',
  'password-hash': 'A password hash of the same scheme and cost',
}

const WHAT_RULES_DO = 'A rule says that a value is only representation, and checks its shape on both sides.'
const WHAT_WAIVERS_DO =
  'A waiver accepts a real difference. What it covers is counted apart from matches, and readiness names it.'
const WITHOUT_RULE = 'Matches that were reached under this rule stop counting, so readiness starts again.'
const WITHOUT_WAIVER =
  'A difference here will be a mismatch again. If agreements rest on this waiver, readiness starts again.'

interface Policy {
  revision: string
  rules: Rule[]
  waivers: Waiver[]
}

export function ruleOf({ at, as, within, pattern, key }: Fields): Rule {
  return { at, as, within, pattern, key } as Rule
}

function PlaceField(props: Omit<ComponentProps<typeof Field>, 'label'>): ReactNode {
  return <Field label="Place" name="at" className="mono" required {...props} />
}

export function RuleFields({ rule }: { rule?: Partial<Rule> }): ReactNode {
  const [shape, setShape] = useState<string>(rule?.as ?? 'uuid')
  return (
    <>
      <div className="fields">
        <PlaceField placeholder="$.body.requestId or p.updated" defaultValue={rule?.at} />
        <Choice
          label="Both sides must hold"
          name="as"
          options={SHAPES}
          value={shape}
          onChange={({ target }) => setShape(target.value)}
        />
      </div>
      {shape === 'timestamp' && (
        <Field
          label="Within"
          name="within"
          placeholder="5s"
          hint="How far apart the two may be. Empty for any distance."
        />
      )}
      {shape === 'pattern' && (
        <Field label="Pattern" name="pattern" className="mono" placeholder="O-\d{4}-\d{6}" required />
      )}
      {shape === 'unordered' && (
        <Field
          label="Key"
          name="key"
          placeholder="symbol"
          defaultValue={rule && 'key' in rule ? rule.key : ''}
          hint="The field by which items are paired, if they have one."
        />
      )}
    </>
  )
}

export function termsOf(fields: Fields): Omit<Waiver, 'at' | 'by' | 'kind'> {
  const { reason = '', expires, tolerance, nullAsAbsent, legacy, candidate } = fields
  return {
    reason,
    expires,
    tolerance: tolerance ? Number(tolerance) : undefined,
    nullAsAbsent: nullAsAbsent ? true : undefined,
    statuses: legacy || candidate ? { legacy: Number(legacy), candidate: Number(candidate) } : undefined,
  }
}

/** The terms of a waiver of a status, or of any other value. `statusHint` says what empty statuses mean. */
export function WaiverFields({ ofStatus, statusHint }: { ofStatus: boolean; statusHint: string }): ReactNode {
  const status = { type: 'number', min: 100, max: 999 }
  return (
    <>
      <Field label="Reason" name="reason" required maxLength={1000} spellCheck />
      <div className="fields">
        <Field label="Expires" name="expires" type="date" hint="Empty for never." />
        {ofStatus ? (
          <>
            <Field label="Legacy's status" name="legacy" {...status} hint={statusHint} />
            <Field label="Candidate's status" name="candidate" {...status} />
          </>
        ) : (
          <Field
            label="Tolerance"
            name="tolerance"
            type="number"
            min={0}
            step="any"
            hint="Accept only numbers this close."
          />
        )}
      </div>
      {!ofStatus && <Tick label="Accept only null on one side for nothing on the other" name="nullAsAbsent" />}
    </>
  )
}

function NewWaiverFields(): ReactNode {
  const [ofStatus, setOfStatus] = useState(false)
  const kinds = Object.fromEntries(Object.entries(KIND_TERMS).map(([kind, terms]) => [kind, `Only ${terms}`]))
  return (
    <>
      <div className="fields">
        <PlaceField
          placeholder="$.body.memo or div.banner"
          onChange={({ target }) => setOfStatus(target.value.trim() === '$.status')}
        />
        {!ofStatus && (
          <Choice label="Accepts" name="kind" options={{ '': 'Any difference, there or below', ...kinds }} />
        )}
      </div>
      <WaiverFields ofStatus={ofStatus} statusHint="Empty for any two statuses." />
    </>
  )
}

/** The rules and waivers of one API, or of all. `path` is where they are changed. */
export function PolicyPanels({ path, policy }: { path: string; policy: Policy }): ReactNode {
  const { name: by } = useContext(SessionContext)
  const save = (body: object, { revision }: Policy): Promise<unknown> =>
    change({ method: 'PATCH', path, body, revision })
  const remover = (list: 'rules' | 'waivers', index: number, at: string, consequence: string): ReactNode => (
    <DialogButton
      label="Remove"
      name={`Remove ${at}`}
      className="quiet"
      subject={policy}
      submit={(_, seen) => save({ [list]: seen[list].toSpliced(index, 1) }, seen)}
    >
      <p>{consequence}</p>
    </DialogButton>
  )
  return (
    <>
      <Panel
        title="Rules"
        actions={
          <DialogButton
            label="Add rule"
            title="Add a rule"
            verb="Add"
            subject={policy}
            submit={(fields, seen) => save({ rules: [...seen.rules, ruleOf(fields)] }, seen)}
          >
            <RuleFields />
          </DialogButton>
        }
      >
        <List
          label="Rules"
          rows={policy.rules}
          keyOf={(rule) => JSON.stringify(rule)}
          columns={{
            Place: ({ at }) => <code>{at}</code>,
            Accepts: ruleText,
            Actions: ['figure', ({ at }, index) => remover('rules', index, at, WITHOUT_RULE)],
          }}
          empty={<Empty title="No rules">{WHAT_RULES_DO}</Empty>}
        />
      </Panel>
      <Panel
        title="Waivers"
        actions={
          <DialogButton
            label="Add waiver"
            title="Add a waiver"
            verb="Add"
            subject={policy}
            submit={(fields, seen) =>
              save({ waivers: [...seen.waivers, { at: fields.at, by, kind: fields.kind, ...termsOf(fields) }] }, seen)
            }
          >
            <NewWaiverFields />
          </DialogButton>
        }
      >
        <List
          label="Waivers"
          rows={policy.waivers}
          keyOf={(waiver) => JSON.stringify(waiver)}
          columns={{
            Place: ({ at }) => <code>{at}</code>,
            Accepts: waiverTerms,
            Reason: ({ reason, by }) => <Attributed by={by}>{reason}</Attributed>,
            Expires: ['whole', ({ expires }) => expires ?? 'never'],
            Actions: ['figure', ({ at }, index) => remover('waivers', index, at, WITHOUT_WAIVER)],
          }}
          empty={<Empty title="No waivers">{WHAT_WAIVERS_DO}</Empty>}
        />
      </Panel>
    </>
  )
}
