import { type ReactNode, useState } from 'react'
import type { ApiSettings } from '../../../packages/model/settings/settings.js'
import type { Window } from '../../../packages/model/settings/window.js'
import { change } from '../client.js'
import { fromPercent, LOCAL_ZONE } from '../format.js'
import { DialogButton, Field, type Fields, NumberField, PercentField, Tick, ZoneField } from './forms.js'
import { SuccessFields, successOf } from './success.js'

const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const

export type Controls = Pick<ApiSettings, 'verify' | 'ratio' | 'maxPerSecond' | 'window' | 'retry' | 'success'>

/** Only what the user changed, so that everything else goes on following the file and the defaults. */
export function changedControls(fields: Fields, old: Controls): Partial<Controls> {
  const { ratio = '', rate, attempts, delay, windowed, from = '', to = '', zone = '' } = fields
  const days = DAYS.filter((day) => fields[day])
  const typed: Omit<Controls, 'success'> = {
    verify: fields.verify !== undefined,
    ratio: fromPercent(ratio),
    maxPerSecond: Number(rate),
    retry: { attempts: Number(attempts), delayMs: Number(delay) },
    window: windowed ? { from, to, zone, ...(days.length < DAYS.length && { days }) } : null,
  }
  const text = (value: unknown): string => JSON.stringify(value, ['attempts', 'delayMs', 'from', 'to', 'zone', 'days'])
  const changed = Object.entries(typed).filter(([key, value]) => text(value) !== text(old[key as keyof Controls]))
  const success = successOf(fields, old.success)
  return { ...Object.fromEntries(changed), ...(success !== old.success && { success }) }
}

export function ControlFields({ controls }: { controls: Controls & Partial<Pick<ApiSettings, 'mode'>> }): ReactNode {
  const { mode, verify, ratio, maxPerSecond, retry, window, success } = controls
  return (
    <>
      {mode !== 'off' && <Tick label="Verification is on" name="verify" defaultChecked={verify} />}
      <div className="fields">
        <PercentField label="Ratio (%)" name="ratio" share={ratio} hint="The share of requests to verify." />
        <NumberField
          label="Most per second"
          name="rate"
          step="any"
          defaultValue={maxPerSecond}
          hint="Across all gateways."
        />
      </div>
      <div className="fields">
        <NumberField
          label="Retries of a mismatch"
          name="attempts"
          max={5}
          defaultValue={retry.attempts}
          hint="A retry asks legacy again too."
        />
        <NumberField label="Delay before a retry (ms)" name="delay" max={60_000} defaultValue={retry.delayMs} />
      </div>
      <SuccessFields success={success} />
      <WindowFields window={window} />
    </>
  )
}

function WindowFields({ window }: { window: Window | null }): ReactNode {
  const [windowed, setWindowed] = useState(window !== null)
  return (
    <>
      <Tick
        label="Verify only within a time window"
        name="windowed"
        defaultChecked={window !== null}
        onChange={({ target }) => setWindowed(target.checked)}
      />
      {windowed && (
        <>
          <div className="fields">
            <Field label="From" name="from" required defaultValue={window?.from ?? '09:00'} />
            <Field label="To" name="to" required defaultValue={window?.to ?? '17:00'} />
            <ZoneField defaultValue={window?.zone ?? LOCAL_ZONE} />
          </div>
          <fieldset className="row" aria-label="Days">
            {DAYS.map((day) => (
              <Tick key={day} label={day} name={day} defaultChecked={window?.days?.includes(day) ?? true} />
            ))}
          </fieldset>
        </>
      )}
    </>
  )
}

interface ResetProps {
  path: string
  title: string
  subject: { overridden: string[]; revision: string }
}

/** Drops the settings that were made in the console or through the admin API at `path`, if there are any. */
export function ResetButton({ path, title, subject }: ResetProps): ReactNode {
  if (subject.overridden.length === 0) return null
  return (
    <DialogButton
      label="Reset"
      title={title}
      subject={subject}
      submit={(_, { revision }) => change({ method: 'DELETE', path: `${path}/overrides`, revision })}
    >
      <p>This drops what was set here: {subject.overridden.join(', ')}.</p>
    </DialogButton>
  )
}
