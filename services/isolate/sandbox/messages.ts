export interface Command {
  program: string
  args: string[]
  env: NodeJS.ProcessEnv
  cwd: string
}

/** How a command ended: with one of the two. */
export interface Exit {
  code: number | null
  signal: NodeJS.Signals | null
}

export type ToSupervisor =
  | { type: 'start'; command: Command }
  | { type: 'signal'; signal: NodeJS.Signals }
  | { type: 'connect'; id: number; port: number }

/** Sockets travel only outwards. One from outside would belong to the machine's network, and be a way into it. */
export type FromSupervisor =
  /** Comes with the server that listens on the sandbox's one port to the outside. */
  | { type: 'ready' }
  /** Comes with the connection, if one was made. */
  | { type: 'connected'; id: number }
  | ({ type: 'exit' } & Exit)
