import { createHash, createHmac, pbkdf2Sync, randomBytes, timingSafeEqual } from 'node:crypto'
import { sqlError } from '../../../packages/database/postgres/errors.js'
import { Fields, type Frame, frame, int32, typeOf } from '../../../packages/database/postgres/frames.js'

const MECHANISM = 'SCRAM-SHA-256'
const ITERATIONS = 4096
const [OFFER, CONTINUE, FINAL] = [10, 11, 12]

/** Has a client prove that it knows the password. Gives the message that proves the same to it, if it does. */
export type PasswordCheck = (ask: (request: Frame) => Promise<Frame>) => Promise<Frame | undefined>

/** The server's side of RFC 5802, without channel binding. The password never travels. */
export function scramCheck(password: string): PasswordCheck {
  const salt = randomBytes(16)
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, ITERATIONS, 32, 'sha256')
  const clientKey = hmac(salted, 'Client Key')
  const storedKey = createHash('sha256').update(clientKey).digest()

  return async (ask) => {
    async function answerTo(runStatement: number, ...parts: (string | Buffer)[]): Promise<Fields> {
      const answer = await ask(frame('R', int32(runStatement), ...parts))
      if (typeOf(answer) !== 'p') throw sqlError('08P01', 'expected a SASL response')
      return new Fields(answer)
    }
    const initial = await answerTo(OFFER, MECHANISM, '')
    const first = initial.string() === MECHANISM && /^([ny],,)(n=[^,]*,r=([^,]+).*)$/.exec(String(initial.value()))
    if (!first) throw sqlError('08P01', `malformed ${MECHANISM} message`)
    const [, header = '', clientFirst, clientNonce] = first
    const nonce = clientNonce + randomBytes(18).toString('base64')
    const serverFirst = `r=${nonce},s=${salt.toString('base64')},i=${ITERATIONS}`
    const final = (await answerTo(CONTINUE, Buffer.from(serverFirst))).bytes().toString()

    const transcript = `${clientFirst},${serverFirst},c=${btoa(header)},r=${nonce}`
    const expected = hmac(storedKey, transcript).map((byte, i) => byte ^ (clientKey[i] as number))
    const proof = Buffer.from(final.split(',p=')[1] ?? '', 'base64')
    if (proof.length !== expected.length || !timingSafeEqual(proof, expected)) return undefined
    const signature = hmac(hmac(salted, 'Server Key'), transcript)
    return frame('R', int32(FINAL), Buffer.from(`v=${signature.toString('base64')}`))
  }
}

function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest()
}
