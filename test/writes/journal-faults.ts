import { expect, onTestFinished } from 'vitest'
import { databaseCheck } from '../../services/cli/doctor/database.js'
import { brief } from './setup.js'

export const CHARGE = 'UPDATE accounts SET balance = balance - 10 WHERE id = 1'
/** A write that legacy makes and the candidate forgets. Only the journal can show it. */
export const FORGOTTEN = "INSERT INTO notes VALUES ('forgotten', 7)"

/** Connects as a new user, who has these grants and nothing on the journal. */
export async function legacyLogin(engine, candidate, grant) {
  const client = await engine.connect((await engine.newLogin(candidate, 'legacy', grant)).url)
  onTestFinished(() => client.end())
  return client
}

export async function doctorSays(url) {
  return (await databaseCheck(url).run()).filter(Boolean).filter(({ text }) => text.includes('journal'))
}

/** Legacy's write works, the verifier does not take it for seen, and both `status` and `doctor` name the fault. */
export async function expectNoticed(candidate, legacy, reply, fault) {
  const before = await candidate.rows('SELECT 1 FROM notes')
  const read = await candidate.legacy(reply, () => legacy.query(FORGOTTEN))
  expect([(await candidate.rows('SELECT 1 FROM notes')).length, read.complete]).toEqual([before.length + 1, false])
  expect(await doctorSays(candidate.url)).toMatchObject([{ level: 'fault', text: expect.stringMatching(fault) }])
}

/** After `install`, the journal is sound and shows the forgotten write. */
export async function expectRepaired(candidate, legacy, installer = candidate.shared) {
  const { fault, risk, uncovered } = await installer.installJournal()
  expect([fault, risk, uncovered]).toEqual([undefined, undefined, []])
  const read = await candidate.legacy(await candidate.rehearse('SELECT 1'), () => legacy.query(FORGOTTEN))
  expect([brief(read.changes), read.complete]).toEqual([['notes - > forgotten,7'], true])
}
