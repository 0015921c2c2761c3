import { useSyncExternalStore } from 'react'

const KEY = 'understudy-token'
const listeners = new Set<() => void>()

export function currentToken(): string | null {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY)
}

/** Keeps the token for this tab, or with `remember` for this browser. Null signs out. */
export function setToken(token: string | null, remember = false): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY)
  if (token) (remember ? localStorage : sessionStorage).setItem(KEY, token)
  for (const listener of listeners) listener()
}

export function useToken(): string | null {
  return useSyncExternalStore((listener) => {
    listeners.add(listener)
    return () => listeners.delete(listener)
  }, currentToken)
}

// A fragment is never sent to a server, so a link can carry a token past every log.
const linked = /^#token=([!-~]+)$/.exec(location.hash)?.[1]
if (linked) {
  setToken(linked)
  history.replaceState(null, '', location.pathname + location.search)
}
