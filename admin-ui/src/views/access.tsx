import { type ReactNode, useState } from 'react'
import type { Token } from '../../../packages/store/access/tokens.js'
import { change, useLive } from '../client.js'
import { momentText } from '../format.js'
import { Choice, CopyButton, DialogButton, Field } from '../parts/forms.js'
import { Attributed, Badge, Loaded, Page, Panel } from '../parts/layout.js'
import { Table } from '../parts/tables.js'

const ROLES = {
  viewer: 'Viewer: sees everything, changes nothing',
  operator: 'Operator: changes settings, findings and tokens',
}

export function AccessView(): ReactNode {
  const [made, setMade] = useState<{ name: string; token: string }>()
  return (
    <Page
      title="Access"
      below="Give each person and each script a token of their own, so that the audit log can name them."
      actions={
        <DialogButton
          label="New token"
          className="primary"
          verb="Create"
          subject={null}
          submit={async (body) => setMade(await change({ method: 'POST', path: '/tokens', body }))}
        >
          <Field label="Name" name="name" required maxLength={100} />
          <Choice label="Role" name="role" options={ROLES} />
        </DialogButton>
      }
    >
      {made && (
        <div className="notice good" role="status">
          <p>
            <b>The token of {made.name}.</b> Only its hash is kept, so it is not shown again.
            <br />
            <code>{made.token}</code>
          </p>
          <CopyButton key={made.token} text={() => made.token} />
        </div>
      )}
      <Panel title="Tokens">
        <Loaded query={useLive<{ tokens: Token[] }>('/tokens')}>
          {({ tokens }) => (
            <Table label="Tokens" columns={['Name', 'Role', 'Created', 'Actions']}>
              <tr>
                <td>admin</td>
                <td>
                  <Badge tone="info">operator</Badge>
                </td>
                <td className="muted" colSpan={2}>
                  The first token, given when the process starts
                </td>
              </tr>
              {tokens.map(({ id, name, role, createdAt, createdBy }) => (
                <tr key={id}>
                  <td>{name}</td>
                  <td>
                    <Badge tone={role === 'operator' ? 'info' : 'muted'}>{role}</Badge>
                  </td>
                  <td>
                    <Attributed by={createdBy}>{momentText(createdAt)}</Attributed>
                  </td>
                  <td className="figure">
                    <DialogButton
                      label="Revoke"
                      name={`Revoke ${name}`}
                      className="quiet"
                      title={`Revoke the token of ${name}`}
                      subject={null}
                      submit={() => change({ method: 'DELETE', path: `/tokens/${id}` })}
                    >
                      <p>It stops working at once, and cannot be brought back.</p>
                    </DialogButton>
                  </td>
                </tr>
              ))}
            </Table>
          )}
        </Loaded>
      </Panel>
    </Page>
  )
}
