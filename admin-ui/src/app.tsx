import { type ReactNode, useEffect, useRef, useState } from 'react'
import { Link, Route, Switch, useLocation } from 'wouter'
import type { Session } from '../../services/admin/access/routes.js'
import { SessionContext, signOut, useOnce } from './client.js'
import mark from './mark.svg'
import { Banners, HealthLight } from './parts/health.js'
import { Empty, Loaded, Page } from './parts/layout.js'
import { useToken } from './token.js'
import { AccessView } from './views/access.js'
import { ApiPage } from './views/api.js'
import { AuditView } from './views/audit.js'
import { CausesView, CauseView } from './views/causes.js'
import { FindingView } from './views/finding.js'
import { OverviewView } from './views/overview.js'
import { ReasonsView } from './views/reasons.js'
import { ReportPage } from './views/report.js'
import { ReportsView } from './views/reports.js'
import { SettingsPage } from './views/settings.js'
import { SignIn } from './views/sign-in.js'

const THEME_KEY = 'understudy-theme'
const SECTIONS = [
  { href: '/', label: 'Overview', covers: /^\/($|apis)/ },
  { href: '/causes', label: 'Causes', covers: /^\/(causes|findings)/ },
  { href: '/reports', label: 'Reports', covers: /^\/reports/ },
  { href: '/settings', label: 'Settings', covers: /^\/settings/ },
  { href: '/access', label: 'Access', covers: /^\/access/ },
  { href: '/audit', label: 'Audit log', covers: /^\/audit/ },
  { href: '/reasons', label: 'Reasons', covers: /^\/reasons/ },
]

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? 'system'

export function App(): ReactNode {
  return useToken() ? <SignedIn /> : <SignIn />
}

function SignedIn(): ReactNode {
  return (
    <Loaded query={useOnce<Session>('/session')}>
      {(session) => (
        <SessionContext value={session}>
          <Shell session={session} />
        </SessionContext>
      )}
    </Loaded>
  )
}

function Shell({ session }: { session: Session }): ReactNode {
  const [location] = useLocation()
  const main = useRef<HTMLElement>(null)
  const shown = useRef(location)
  useEffect(() => {
    if (shown.current === location) return
    shown.current = location
    // A view that is opened at an anchor moves there itself.
    if (window.location.hash) return
    scrollTo(0, 0)
    main.current?.focus({ preventScroll: true })
  }, [location])
  return (
    <>
      <header className="bar">
        <a className="skip" href="#main">
          Skip to content
        </a>
        <Link href="/" className="brand">
          <img src={mark} alt="" width={20} height={20} />
          Understudy
        </Link>
        <nav aria-label="Sections">
          {SECTIONS.map(({ href, label, covers }) => (
            <Link key={href} href={href} aria-current={covers.test(location) ? 'page' : undefined}>
              {label}
            </Link>
          ))}
        </nav>
        <div className="bar-end">
          <HealthLight />
          <ThemeChoice />
          <span className="muted holder">
            {session.name} · {session.role}
          </span>
          <button type="button" className="quiet" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <Banners />
        <Switch key={location}>
          <Route path="/" component={OverviewView} />
          <Route path="/apis/:id">{({ id }) => <ApiPage id={id} />}</Route>
          <Route path="/causes" component={CausesView} />
          <Route path="/causes/:id">{({ id }) => <CauseView id={id} />}</Route>
          <Route path="/findings/:id">{({ id }) => <FindingView id={id} />}</Route>
          <Route path="/reports" component={ReportsView} />
          <Route path="/reports/:id">{({ id }) => <ReportPage id={id} />}</Route>
          <Route path="/settings" component={SettingsPage} />
          <Route path="/access" component={AccessView} />
          <Route path="/audit" component={AuditView} />
          <Route path="/reasons" component={ReasonsView} />
          <Page title="Not found">
            <Empty title="There is no such view">
              <Link href="/">Go to the overview</Link>
            </Empty>
          </Page>
        </Switch>
      </main>
    </>
  )
}

function ThemeChoice(): ReactNode {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme)
  function choose(next: string): void {
    localStorage.setItem(THEME_KEY, next)
    document.documentElement.dataset.theme = next
    setTheme(next)
  }
  return (
    <select
      aria-label="Theme"
      title="Theme"
      className="quiet"
      value={theme}
      onChange={({ target }) => choose(target.value)}
    >
      <option value="system">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  )
}
