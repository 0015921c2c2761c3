/** A number as `digits × 10^exponent`, with no zero at either end of `digits`. Zero has no digits. */
interface Decimal {
  sign: string
  digits: string
  exponent: number
}

const NUMBER = /^(?:(-)|\+)?(\d+)(?:\.(\d+))?(?:e([+-]?\d{1,15}))?$/i
/** Arithmetic on numbers that reach further than this from the decimal point is refused. */
const MAX_PLACES = 1000

function decimalOf(text: string): Decimal | undefined {
  const [, sign = '', whole, fraction = '', exponent = '0'] = NUMBER.exec(text) ?? []
  if (whole === undefined) return undefined
  const padded = (whole + fraction).replace(/^0+/, '')
  let end = padded.length
  while (padded[end - 1] === '0') end--
  return { sign, digits: padded.slice(0, end), exponent: end && +exponent - fraction.length + padded.length - end }
}

/** One spelling for each number. Negative zero stays apart from zero, since a statement would print it. */
export function canonicalNumber(text: string): string {
  const decimal = decimalOf(text)
  return decimal ? `${decimal.sign}${decimal.digits || 0}e${decimal.exponent}` : text
}

/** Whether two texts are numbers at most `tolerance` apart, in exact arithmetic. */
export function isWithin(a: string, b: string, tolerance: number): boolean {
  const decimals = [a, b, String(tolerance)].flatMap((text) => decimalOf(text) ?? [])
  if (decimals.length < 3) return false
  if (decimals.some(({ digits, exponent }) => digits.length + Math.abs(exponent) > MAX_PLACES)) return false
  const unit = Math.min(...decimals.map(({ exponent }) => exponent))
  const [x = 0n, y = 0n, limit = 0n] = decimals.map(
    ({ sign, digits, exponent }) => BigInt(sign + (digits || '0')) * 10n ** BigInt(exponent - unit),
  )
  return x - y <= limit && y - x <= limit
}
