import { editEncoded, editForm } from '../body/formats/form.js'
import { maskLink } from './links.js'
import type { Scope } from './scope.js'

/** Masks a URL, absolute or not, given with one character per byte. `query` is the scope of `$.query`. */
export function maskUrl(url: string, query: Scope): string {
  const [, origin = '', path = '', search, fragment] =
    /^((?:[a-z][\w+.-]*:)?\/\/[^/?#]*)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is.exec(url) ?? []
  const plain = query.byLook()
  const piece = (text: string): string => editEncoded(text, plain, 'name')
  const pairs = (text: string): string => (text.includes('=') ? editForm(text, query) : piece(text))
  const { token, isFirstEdition, keepsPaths, onParts } = query.shared
  const byPiece = [
    origin.replace(/(?<=\/\/).*(?=@)/s, (userinfo) => query.token('secret', userinfo)),
    path.replace(/(;[^;/=]*=)([^;/]*)|[^;/]+/g, (segment, name?: string, value = '') =>
      name ? `;${editForm(name.slice(1) + value, plain)}` : keepsPaths ? segment : piece(segment),
    ),
    search === undefined ? '' : `?${pairs(search)}`,
    fragment === undefined ? '' : `#${pairs(fragment)}`,
  ].join('')
  const isExempt = (name?: string): boolean => (name === undefined ? keepsPaths : query.member(name).all === 'exempt')
  const masked = isFirstEdition ? byPiece : maskLink(byPiece, token, isExempt)
  if (masked !== url) onParts?.(masked, url)
  return masked
}
