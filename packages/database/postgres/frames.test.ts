import fc from 'fast-check'
import { expect, it } from 'vitest'
import { frame, splitFrames } from './frames.js'

it('finds the same messages however a stream is cut', () => {
  const bodies = fc.array(fc.uint8Array({ maxLength: 40 }))
  fc.assert(
    fc.property(bodies, fc.integer({ min: 1, max: 60 }), (each, size) => {
      const sent = each.map((body) => frame('d', Buffer.from(body)))
      const stream = Buffer.concat(sent)
      const found = []
      const split = splitFrames(
        () => 100,
        (message) => found.push(message),
      )
      for (let at = 0; at < stream.length; at += size) split(stream.subarray(at, at + size))
      expect(found).toEqual(sent)
    }),
    { seed: 1 },
  )
})
