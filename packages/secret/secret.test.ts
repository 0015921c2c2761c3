import { describe, expect, it } from 'vitest'
import { deriveKeys } from './keys.js'
import { isSigned, sign } from './replay-mark.js'
import { seal, unseal } from './seal.js'

const old = deriveKeys('the secret that was first')
const fresh = deriveKeys('the secret that comes next')
const rotating = deriveKeys('the secret that comes next', 'the secret that was first')
const text = Buffer.from('4111 1111 1111 1111')

describe('a sealed message', () => {
  it('opens only with its secret, for its purpose', () => {
    const sealed = seal(old, 'batch', text)
    expect(sealed.includes(text)).toBe(false)
    expect(unseal(old, 'batch', sealed)).toEqual(text)
    expect(unseal(rotating, 'batch', sealed)).toEqual(text)
    expect(unseal(fresh, 'batch', sealed)).toBeUndefined()
    expect(unseal(old, 'settings', sealed)).toBeUndefined()
  })

  it('does not open if any byte was changed or cut', () => {
    const sealed = seal(old, 'batch', text)
    for (let i = 0; i < sealed.length; i++) {
      expect(unseal(old, 'batch', Buffer.from(sealed.map((byte, at) => (at === i ? byte ^ 1 : byte))))).toBeUndefined()
      expect(unseal(old, 'batch', sealed.subarray(0, i))).toBeUndefined()
    }
  })
})

it('a signature holds for its message and secret until it expires', () => {
  const signature = sign(old, 'replay', 1000)
  expect(isSigned(old, 'replay', signature, 1000)).toBe(true)
  expect(isSigned(rotating, 'replay', signature, 1000)).toBe(true)
  expect(isSigned(old, 'replay', signature, 1001)).toBe(false)
  expect(isSigned(old, 'replay', signature.replace('1000', '2000'), 1001)).toBe(false)
  expect(isSigned(old, 'other', signature, 0)).toBe(false)
  expect(isSigned(fresh, 'replay', signature, 0)).toBe(false)
})

it('a missing or short secret is refused', () => {
  expect(() => deriveKeys(undefined)).toThrow(/UNDERSTUDY_SECRET must be set/)
  expect(() => deriveKeys('short')).toThrow(/at least 16/)
})
