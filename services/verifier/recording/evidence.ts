import { hash } from 'node:crypto'
import { contentOf } from '../../../packages/body/content.js'
import { TooLarge } from '../../../packages/body/limits.js'
import { NO_BYTES } from '../../../packages/http/message.js'
import type { Masker } from '../../../packages/mask/masker.js'
import type { Observation } from '../../../packages/model/traffic/exchange.js'

/** Decoded. An example is copied several times on its way into the store, and nobody reads a larger one. */
const MAX_KEPT_BYTES = 2 * 2 ** 20

type Message = Pick<Observation, 'headers' | 'body'>

/** The masker's evidence, with a body that is too large to keep in the form of one that is not text. */
export function boundedEvidence(
  masker: Masker,
  ...[request, legacy, candidate, differences]: Parameters<Masker['evidence']>
): ReturnType<Masker['evidence']> {
  const standIns = {
    request: standInFor(masker, request),
    legacy: standInFor(masker, legacy),
    candidate: standInFor(masker, candidate),
  }
  // A line can be masked only as a part of its body.
  const hasLines = differences.some(({ kind }) => kind === 'text')
  const needed = <T extends Message>(message: T, standIn?: string): T =>
    standIn && !hasLines ? { ...message, body: NO_BYTES } : message
  const evidence = masker.evidence(
    needed(request, standIns.request),
    needed(legacy, standIns.legacy),
    needed(candidate, standIns.candidate),
    differences,
  )
  for (const side of ['request', 'legacy', 'candidate'] as const) {
    evidence[side].body = standIns[side] ?? evidence[side].body
  }
  return evidence
}

function standInFor(masker: Masker, message: Message): string | undefined {
  let bytes: Buffer
  try {
    bytes = contentOf(message).bytes
  } catch (error) {
    // The masker has a stand-in of its own for a body that cannot be opened.
    if (error instanceof TooLarge) return undefined
    throw error
  }
  if (bytes.length <= MAX_KEPT_BYTES) return undefined
  // 0xff is in no UTF-8 text, so the masker gives a keyed hash and a size.
  const body = Buffer.concat([Buffer.of(0xff), hash('sha256', bytes, 'buffer')])
  return masker.observation({ status: 0, headers: [], body }).body.replace(/\d+ bytes$/, `${bytes.length} bytes`)
}
