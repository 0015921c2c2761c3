import {
  keepPreviousData,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from '@tanstack/react-query'
import { createContext, useContext } from 'react'
import { useLocation } from 'wouter'
import type { Session } from '../../services/admin/access/routes.js'
import { currentToken, setToken } from './token.js'

const REFRESH_MS = 3000

export const queries = new QueryClient({
  // The admin service may be reachable on a machine that the browser thinks is offline.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
})

export const SessionContext = createContext<Session>({ name: '', role: 'viewer', canRunAgain: false })

export function useMayChange(): boolean {
  return useContext(SessionContext).role === 'operator'
}

export interface Call {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  path: string
  body?: object
  /** What the change was made from. It is refused if another came first. */
  revision?: string
  token?: string
}

async function send({ method, path, body, revision, token }: Call): Promise<Response> {
  const headers = {
    authorization: `Bearer ${token ?? currentToken()}`,
    ...(body && { 'content-type': 'application/json' }),
    ...(revision && { 'if-match': `"${revision}"` }),
  }
  const response = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error('The admin service does not answer.')
  })
  if (response.ok) return response
  if (response.status === 401) {
    if (!token) signOut()
    throw new Error('This token is not valid.')
  }
  const refusal: { error?: string } = await response.json().catch(() => ({}))
  throw new Error(refusal.error ?? `The admin service answered ${response.status}.`)
}

export async function call<T>(request: Call): Promise<T> {
  return (await send(request)).json()
}

/** Makes a change, and waits until all that is on show has been read again. */
export async function change<T>(request: Call): Promise<T> {
  try {
    return await call<T>(request)
  } finally {
    await queries.invalidateQueries({ queryKey: ['live'] })
  }
}

/** Gives a function that makes something at `path`, and then opens its view, which has the same path. */
export function useCreate(): (path: string, body: object) => Promise<void> {
  const [, navigate] = useLocation()
  return async (path, body) => navigate(`${path}/${(await change<{ id: string }>({ method: 'POST', path, body })).id}`)
}

export function useAction<Input = void, Result = unknown>(
  action: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  return useMutation({ mutationFn: action, gcTime: 0 })
}

/** Reads `path` every few seconds. While another page or filter of it loads, the last one stays on show. */
export function useLive<T>(path: string): UseQueryResult<T> {
  return useQuery({
    queryKey: ['live', path],
    queryFn: () => call<T>({ path }),
    refetchInterval: REFRESH_MS,
    placeholderData: keepPreviousData,
  })
}

/** Reads what does not change, and forgets it once it is off show, since it can be large. */
export function useOnce<T>(path: string, revision = ''): UseQueryResult<T> {
  return useQuery({
    queryKey: ['once', path, revision],
    queryFn: () => call<T>({ path }),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
    structuralSharing: false,
  })
}

/** A plain link could carry the token only in its URL. */
export async function download(path: string): Promise<void> {
  const response = await send({ path })
  const link = document.createElement('a')
  link.download = /filename="(.*)"/.exec(response.headers.get('content-disposition') ?? '')?.[1] ?? ''
  link.href = URL.createObjectURL(await response.blob())
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}

export function signOut(): void {
  setToken(null)
  queries.clear()
}
