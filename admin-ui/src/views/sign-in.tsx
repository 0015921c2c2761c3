import type { ReactNode } from 'react'
import { call, useAction } from '../client.js'
import mark from '../mark.svg'
import { Failure, Field, type Fields, onSubmit, Tick } from '../parts/forms.js'
import { setToken } from '../token.js'

export function SignIn(): ReactNode {
  const action = useAction(async ({ token = '', remember }: Fields) => {
    if (!/^[!-~]+$/.test(token)) throw new Error('This token is not valid.')
    await call({ path: '/session', token })
    setToken(token, remember !== undefined)
  })
  return (
    <main className="sign-in">
      <title>Sign in · Understudy</title>
      <form className="panel" onSubmit={onSubmit(action.mutate)}>
        <h1 className="brand">
          <img src={mark} alt="" width={26} height={26} />
          Understudy
        </h1>
        <p className="muted">Evidence that the rewrite behaves like the system it replaces.</p>
        <Field
          label="Token"
          name="token"
          type="password"
          autoComplete="current-password"
          autoFocus
          required
          hint="The first one is UNDERSTUDY_ADMIN_TOKEN, or the file admin-token in the data folder."
        />
        <Tick label="Stay signed in on this device" name="remember" />
        <Failure error={action.error} />
        <button type="submit" className="primary" aria-busy={action.isPending}>
          Sign in
        </button>
      </form>
    </main>
  )
}
