import { type ReactNode, useId, useState } from 'react'
import type { Schedule } from '../../../packages/store/reports/schedules.js'
import type { Overview } from '../../../packages/store/verdicts/read-overview.js'
import { call, change, useCreate, useLive } from '../client.js'
import { LOCAL_ZONE, momentText } from '../format.js'
import { Action, DialogButton, Field, type Fields, Tick, ZoneField } from '../parts/forms.js'
import { ApiName, Empty, Loaded, Panel } from '../parts/layout.js'
import { byId, type Columns, List } from '../parts/tables.js'

const searchPath = (name: string): string =>
  `/overview?${new URLSearchParams({ search: name, order: 'name', limit: '20' })}`

async function save({ name, cron, zone, api, deliver }: Fields, old: Schedule | undefined): Promise<unknown> {
  const apiId = api && (await call<Overview>({ path: searchPath(api) })).apis.find((each) => each.name === api)?.id
  if (api && !apiId) throw new Error(`No API is named ${api}.`)
  const body = { name, cron, zone, apiId, deliver: deliver !== undefined }
  return change(
    old
      ? { method: 'PUT', path: `/schedules/${old.id}`, body, revision: old.revision }
      : { method: 'POST', path: '/schedules', body },
  )
}

const NONE = <Empty title="No schedules">Reports are made only on request.</Empty>
const COLUMNS: Columns<Schedule> = {
  Name: ({ name }) => name,
  Covers: ['whole', ({ api }) => (api ? <ApiName name={api} /> : 'All APIs')],
  When: [
    'whole',
    ({ cron, zone }) => (
      <>
        <code>{cron}</code> <span className="muted">{zone}</span>
      </>
    ),
  ],
  Next: ['whole', ({ dueAt }) => momentText(dueAt)],
  Actions: ['figure', (schedule) => <ScheduleActions schedule={schedule} />],
}

export function SchedulesPanel(): ReactNode {
  return (
    <Panel
      title="Schedules"
      actions={
        <DialogButton label="Add schedule" title="Add a schedule" verb="Add" subject={undefined} submit={save}>
          <ScheduleFields />
        </DialogButton>
      }
    >
      <Loaded query={useLive<{ schedules: Schedule[] }>('/schedules')}>
        {({ schedules }) => <List label="Schedules" rows={schedules} columns={COLUMNS} keyOf={byId} empty={NONE} />}
      </Loaded>
    </Panel>
  )
}

function ScheduleActions({ schedule }: { schedule: Schedule }): ReactNode {
  const create = useCreate()
  return (
    <>
      <Action className="quiet" run={() => create('/reports', { scheduleId: schedule.id })}>
        Period so far
      </Action>
      <DialogButton
        label="Edit"
        name={`Edit ${schedule.name}`}
        className="quiet"
        title="Edit the schedule"
        verb="Save"
        subject={schedule}
        submit={save}
      >
        <ScheduleFields schedule={schedule} />
      </DialogButton>
      <DialogButton
        label="Delete"
        name={`Delete ${schedule.name}`}
        className="quiet"
        subject={schedule}
        submit={(_, { id, revision }) => change({ method: 'DELETE', path: `/schedules/${id}`, revision })}
      >
        <p>The reports that it made are kept.</p>
      </DialogButton>
    </>
  )
}

function ScheduleFields({ schedule }: { schedule?: Schedule }): ReactNode {
  const list = useId()
  const [api, setApi] = useState(schedule?.api ?? '')
  const { data } = useLive<Overview>(searchPath(api))
  return (
    <>
      <Field label="Name" name="name" required maxLength={100} defaultValue={schedule?.name} />
      <div className="fields">
        <Field
          label="Cron"
          name="cron"
          className="mono"
          required
          defaultValue={schedule?.cron ?? '0 8 * * mon-fri'}
          hint="Minute, hour, day, month, weekday."
        />
        <ZoneField defaultValue={schedule?.zone ?? LOCAL_ZONE} />
      </div>
      <Field
        label="API"
        name="api"
        list={list}
        placeholder="All APIs"
        value={api}
        onChange={({ target }) => setApi(target.value)}
      />
      <datalist id={list}>
        {data?.apis.map(({ id, name }) => (
          <option key={id} value={name} />
        ))}
      </datalist>
      <Tick label="Send a digest to the webhook" name="deliver" defaultChecked={schedule?.deliver ?? true} />
    </>
  )
}
