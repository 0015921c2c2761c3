import { expect, it, onTestFinished } from 'vitest'
import { membership } from './membership.js'

function joined(failures = 0) {
  const commits = []
  const member = membership([0, 1], async (offsets) => {
    if (failures-- > 0) throw new Error('away')
    commits.push(offsets.map(({ partition, offset }) => `${partition}@${offset}`).join(' '))
  })
  onTestFinished(member.end)
  return { member, commits }
}

it('commits many acknowledgements at once, and nothing that was only delivered', async () => {
  const { member, commits } = joined()
  for (const offset of [0, 1, 2]) member.track(0, offset)()
  member.track(0, 3)
  member.track(1, 7)()
  await expect.poll(() => commits).toEqual(['0@3 1@8'])
})

it('never commits backwards for a late acknowledgement', async () => {
  const { member, commits } = joined()
  const [early, late] = [member.track(0, 1), member.track(0, 2)]
  late()
  await member.flush()
  early()
  await member.flush()
  expect(commits).toEqual(['0@3'])
})

it('commits nothing once it has ended', async () => {
  const { member, commits } = joined()
  member.track(0, 1)()
  member.end()
  await member.flush()
  expect(commits).toEqual([])
})

it('tries a failed commit again', async () => {
  const { member, commits } = joined(1)
  member.track(0, 1)()
  await expect.poll(() => commits).toEqual(['0@2'])
})

it('forgets acknowledgements from before a partition began anew', async () => {
  const { member, commits } = joined()
  const old = member.track(0, 500)
  member.track(0, 0)()
  old()
  await member.flush()
  expect(commits).toEqual(['0@1'])
})
