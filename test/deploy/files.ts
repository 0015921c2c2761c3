import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse, parseAllDocuments } from 'yaml'
import { ROOT } from '../harness/command.js'

export const read = (path: string) => readFileSync(join(ROOT, path), 'utf8')

export const compose = parse(read('docker-compose.yml'), { merge: true })
/** The variables that docker-compose.yml cannot do without. */
export const REQUIRED = [...new Set(read('docker-compose.yml').match(/(?<=\$\{)\w+(?=:\?)/g))]

export const manifests = readdirSync(join(ROOT, 'deploy/kubernetes')).flatMap((file) =>
  parseAllDocuments(read(`deploy/kubernetes/${file}`)).map((document) => document.toJS()),
)
export const alerts = parse(read('deploy/prometheus/alerts.yaml')).groups.flatMap(({ rules }) => rules)
export const panelQueries: string[] = JSON.parse(read('deploy/grafana/dashboard.json')).panels.flatMap(({ targets }) =>
  targets.map(({ expr }) => expr),
)
