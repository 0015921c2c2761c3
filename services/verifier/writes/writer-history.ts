import { LRUCache } from 'lru-cache'
import type { Writer } from '../../../packages/journal/attribution.js'

const MAX_REMEMBERED = 20_000
const MIN_SIGHTINGS = 3

/** When a role or a connection writes one table. */
interface Habit {
  /** How often it wrote while legacy had no write request. */
  idle: number
  /** How often it would have, going by its writes in windows, if requests had nothing to do with them. */
  expected: number
  /** It wrote when no request had come for longer than a late write may take. */
  unprompted: boolean
}

/** The commits around one write that no other request overlapped. */
export interface Observed {
  duringRehearsal: Writer[]
  inWindow: Writer[]
  /** The rehearsal's length as a share of the window's. */
  ratio: number
  /** The tables that the rehearsal wrote. */
  rehearsed: Set<string>
}

/**
 * Tells background jobs from legacy where `legacyWriter` does not. It goes by when each role and connection writes,
 * and never by whether a comparison agreed.
 */
export interface WriterHistory {
  observe(observed: Observed): void
  /** Notes writers that began when no request had come for longer than a late write may take. */
  observeUnprompted(writers: Writer[]): void
  /** Whether there is enough evidence to leave this writer's rows out of a comparison. */
  isJob(writer: Writer): boolean
  /** Whether some of the writers that are taken for legacy may be something else. */
  areDoubtful(writers: Writer[], rehearsed: Set<string>, isNamed: boolean): boolean
}

const roleOf = ({ role }: Writer): string => JSON.stringify([role])
const connectionOf = ({ role, connection }: Writer): string => JSON.stringify([role, connection])

export function writerHistory(): WriterHistory {
  const habits = new LRUCache<string, Habit>({
    max: MAX_REMEMBERED,
    memoMethod: () => ({ idle: 0, expected: 0, unprompted: false }),
  })
  /** The roles and connections that have been the only one in a window to write a table that the rehearsal wrote. */
  const servingRoles = new Set<string>()
  const servingConnections = new LRUCache<string, true>({ max: MAX_REMEMBERED })
  /** The roles that have written a table in a window, and not at other times. */
  const promptedRoles = new Set<string>()

  const habitsOf = (source: string, tables: string[]): Habit[] => tables.map((table) => habits.memo(source + table))
  const allHabitsOf = (writer: Writer): Habit[] =>
    [roleOf(writer), connectionOf(writer)].flatMap((source) => habitsOf(source, writer.tables))
  const mayBeJob = ({ idle, expected }: Habit): boolean => idle > 0 && idle >= expected / 4
  const isPlainlyJob = ({ idle, expected, unprompted }: Habit): boolean =>
    (unprompted || idle >= MIN_SIGHTINGS) && idle >= expected / 2

  function hasRoleOfJob(writer: Writer): boolean {
    const role = roleOf(writer)
    const isLegacyKnown = [...servingRoles, ...promptedRoles].some((other) => other !== role)
    return isLegacyKnown && !servingRoles.has(role) && habitsOf(role, writer.tables).every(isPlainlyJob)
  }

  // Under legacy's own role, a write during a rehearsal may be a late one for the request before, so it proves nothing.
  function hasConnectionOfJob(writer: Writer): boolean {
    const connection = connectionOf(writer)
    return (
      servingRoles.has(roleOf(writer)) &&
      !servingConnections.has(connection) &&
      habitsOf(connection, writer.tables).every((habit) => habit.unprompted && isPlainlyJob(habit))
    )
  }

  return {
    observe({ duringRehearsal, inWindow, ratio, rehearsed }) {
      for (const habit of duringRehearsal.flatMap(allHabitsOf)) habit.idle++
      for (const habit of inWindow.flatMap(allHabitsOf)) habit.expected += ratio
      for (const table of rehearsed) {
        const writers = inWindow.filter(({ tables }) => tables.includes(table))
        const [role, otherRole] = new Set(writers.map(roleOf))
        const [connection, otherConnection] = new Set(writers.map(connectionOf))
        if (role && !otherRole) servingRoles.add(role)
        if (connection && !otherConnection) servingConnections.set(connection, true)
      }
      for (const writer of inWindow) {
        if (habitsOf(roleOf(writer), writer.tables).every(mayBeJob)) promptedRoles.delete(roleOf(writer))
        else promptedRoles.add(roleOf(writer))
      }
    },

    observeUnprompted(writers) {
      for (const habit of writers.flatMap(allHabitsOf)) Object.assign(habit, { idle: habit.idle + 1, unprompted: true })
    },

    isJob: (writer) => hasRoleOfJob(writer) || hasConnectionOfJob(writer),

    areDoubtful(writers, rehearsed, isNamed) {
      const writesUnasked = (writer: Writer): boolean => {
        const unrehearsed = writer.tables.filter((table) => !rehearsed.has(table))
        return (
          habitsOf(connectionOf(writer), writer.tables).every(mayBeJob) ||
          habitsOf(roleOf(writer), unrehearsed).some(mayBeJob)
        )
      }
      if (writers.some(writesUnasked)) return true
      if (isNamed) return false
      const roles = new Set(writers.map(roleOf))
      const hasStranger = [...roles].some((role) => !servingRoles.has(role))
      if (roles.size <= 1) return hasStranger && servingRoles.size > 0
      const rolesOf = (table: string): Set<string> =>
        new Set(writers.filter(({ tables }) => tables.includes(table)).map(roleOf))
      return (
        hasStranger || [...new Set(writers.flatMap(({ tables }) => tables))].some((table) => rolesOf(table).size > 1)
      )
    },
  }
}
