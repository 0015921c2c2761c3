import { describe, expect, it } from 'vitest'
import { windowSchema, windowTest } from './window.js'

const open = (window: object, ...times: string[]) => times.map(Date.parse).map(windowTest(windowSchema.parse(window)))

describe('a time window', () => {
  it('opens at its start and closes at its end, in its own zone', () => {
    const market = { from: '09:00', to: '15:30', zone: 'Asia/Seoul' }
    const times = ['2027-01-03T23:59:59Z', '2027-01-04T00:00Z', '2027-01-04T06:29:59Z', '2027-01-04T06:30Z']
    expect(open(market, ...times)).toEqual([false, true, true, false])
  })

  it('takes weekdays from its zone, not from UTC', () => {
    const mondays = { from: '00:00', to: '24:00', zone: 'Asia/Seoul', days: ['mon'] }
    expect(open(mondays, '2027-01-03T15:00Z', '2027-01-04T14:59Z', '2027-01-04T15:00Z')).toEqual([true, true, false])
  })

  it('belongs to the day on which it opens when it crosses midnight', () => {
    const sundayNight = { from: '22:00', to: '02:00', zone: 'UTC', days: ['sun'] }
    const times = ['2027-01-03T01:00Z', '2027-01-03T23:00Z', '2027-01-04T01:59Z', '2027-01-04T23:00Z']
    expect(open(sundayNight, ...times)).toEqual([false, true, true, false])
  })

  it('follows the wall clock through daylight saving', () => {
    const morning = { from: '09:00', to: '10:00', zone: 'America/New_York' }
    expect(open(morning, '2027-03-13T14:30Z', '2027-03-14T14:30Z', '2027-03-14T13:30Z')).toEqual([true, false, true])
    const repeatedHour = { from: '01:00', to: '02:00', zone: 'America/New_York' }
    const times = ['2027-11-07T05:30Z', '2027-11-07T06:30Z', '2027-11-07T07:00Z']
    expect(open(repeatedHour, ...times)).toEqual([true, true, false])
  })

  it('reads days and times as people type them', () => {
    const typed = { from: '9:00', to: '17:00', zone: 'utc', days: ['Monday', 'TUE', 'thurs'] }
    expect(windowSchema.parse(typed).days).toEqual(['mon', 'tue', 'thu'])
    expect(open(typed, '2027-01-04T09:00Z')).toEqual([true])
  })
})
