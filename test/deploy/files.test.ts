import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { stringify } from 'yaml'
import { ROOT, run, scratchFolder } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { programOf } from '../servers/index.js'
import { alerts, compose, manifests, panelQueries, REQUIRED, read } from './files.js'

describeWith(['docker-compose'], 'Docker Compose', () => {
  function config(without?: string) {
    // In place of a developer's own .env.
    const empty = join(scratchFolder(), 'empty.env')
    writeFileSync(empty, '')
    return run(['--env-file', empty, 'config', '--quiet'], {
      program: [programOf('docker-compose')],
      cwd: ROOT,
      env: Object.fromEntries(REQUIRED.map((name) => [name, name === without ? undefined : 'given'])),
    })
  }

  it('accepts docker-compose.yml', async () => {
    expect(await config()).toMatchObject({ code: 0 })
  })

  it('refuses it, by name, without a password', async () => {
    expect(await config('STORE_PASSWORD')).toMatchObject({ code: 1, stderr: expect.stringContaining('STORE_PASSWORD') })
  })
})

describeWith(['promtool'], 'promtool', () => {
  const promtool = (...args: string[]) => run(args, { program: [programOf('promtool')], cwd: ROOT })

  it('finds that each alert fires when it should, and none when all is well', async () => {
    expect(await promtool('test', 'rules', 'deploy/prometheus/alerts.test.yaml')).toMatchObject({ code: 0 })
    for (const { alert } of alerts) expect(read('deploy/prometheus/alerts.test.yaml')).toContain(alert)
  })

  it("parses each of the dashboard's queries", async () => {
    const file = join(scratchFolder(), 'panels.yaml')
    const rules = panelQueries.map((expr, n) => ({ record: `q${n}`, expr: expr.replaceAll('$__rate_interval', '5m') }))
    writeFileSync(file, stringify({ groups: [{ name: 'panels', rules }] }))
    expect(await promtool('check', 'rules', file)).toMatchObject({ code: 0 })
  })
})

describe('docker-compose.yml', () => {
  const services = Object.values(compose.services)

  it('publishes ports on loopback only', () => {
    expect(services.flatMap(({ ports = [] }) => ports)).toEqual(['127.0.0.1:8080:8080', '127.0.0.1:8081:8081'])
  })

  it('has no password of its own, and its documentation names each that it needs', () => {
    for (const [name, value] of services.flatMap(({ environment }) => Object.entries(environment))) {
      if (/PASSWORD|SECRET|TOKEN/.test(name) || /\/\/.*@/.test(value)) expect(value).toMatch(/\$\{\w+:(\?|-\})/)
    }
    for (const name of REQUIRED) expect(read('docs/guides/deploying.md')).toContain(name)
  })
})

describe('the Kubernetes manifests', () => {
  const pods = manifests.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template)
  const containersOf = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers]
  const ours = pods.flatMap(containersOf).filter(({ image }) => image === 'understudy')

  it.each(ours)('give the $name only flags and variables that it has, with probes and limits', async (container) => {
    const { args, env, ports, startupProbe, livenessProbe, readinessProbe } = container
    const { stdout: help } = await run([args[0], '--help'])
    for (const flag of args.filter((arg) => arg.startsWith('--'))) expect(help).toContain(`${flag} `)
    for (const { name } of env) expect(help + read('docs/guides/running.md')).toContain(name)
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
      expect(ports).toContainEqual({ name: httpGet.port, containerPort: 8081 })
    }
    expect(container).toMatchObject({
      resources: { limits: { memory: expect.any(String) } },
      securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true },
    })
  })

  it('point each Service at a port of a pod', () => {
    for (const { spec } of manifests.filter(({ kind }) => kind === 'Service')) {
      const pod = pods.find(({ metadata }) => expect.objectContaining(spec.selector).asymmetricMatch(metadata.labels))
      const ports = containersOf(pod).flatMap((container) => container.ports.flatMap(Object.values))
      expect(ports).toContain(spec.ports[0].targetPort)
    }
  })
})
