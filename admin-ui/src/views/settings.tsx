import type { ReactNode } from 'react'
import type { SettingsView } from '../../../services/admin/apis/settings-routes.js'
import { change, download, useLive } from '../client.js'
import { ControlFields, changedControls, ResetButton } from '../parts/controls.js'
import { Action, Editor } from '../parts/forms.js'
import { Loaded, Page, Panel } from '../parts/layout.js'
import { PolicyPanels } from '../parts/policy.js'
import { CriteriaButton, criteriaText } from '../parts/readiness.js'

const path = '/settings'

export function SettingsPage(): ReactNode {
  return (
    <Loaded query={useLive<SettingsView>(path)}>
      {(settings) => (
        <Page
          title="Settings"
          below="These hold for all APIs. Each API can set its own on top."
          actions={
            <>
              {!settings.paused && (
                <Action
                  run={() => change({ method: 'PATCH', path, body: { paused: true }, revision: settings.revision })}
                >
                  Pause everything
                </Action>
              )}
              <ResetButton path={path} title="Go back to the config file" subject={settings} />
              <Action reads run={() => download(`${path}/export`)}>
                Export as config file
              </Action>
            </>
          }
        >
          <div className="columns loose">
            <div className="stack">
              <Panel title="Defaults">
                <Editor
                  subject={settings}
                  submit={(fields, { controls, revision }) =>
                    change({ method: 'PATCH', path, body: { defaults: changedControls(fields, controls) }, revision })
                  }
                >
                  {({ controls }) => <ControlFields controls={controls} />}
                </Editor>
              </Panel>
              <Panel title="Readiness" actions={<CriteriaButton path={path} subject={settings} />}>
                <p className="prose">{criteriaText(settings.criteria)}</p>
              </Panel>
            </div>
            <div className="stack">
              <PolicyPanels path={path} policy={settings} />
            </div>
          </div>
        </Page>
      )}
    </Loaded>
  )
}
