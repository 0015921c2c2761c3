import type { ReactNode } from 'react'
import type { Success } from '../../../packages/model/settings/success.js'
import { Field, type Fields } from './forms.js'

function listText(values: unknown): string {
  return values === undefined ? '' : [values].flat().map(String).join(', ')
}

/** The setting as the fields give it. It is `old` itself if they were not changed. */
export function successOf({ successStatus, successAt, successEquals }: Fields, old: Success | null): Success | null {
  const listOf = (text: string | undefined): string[] | undefined => text?.split(/\s*,\s*/).filter(Boolean)
  const isSame = (text: string | undefined, value: unknown): boolean => (text ?? '') === listText(value)
  const sameCodes = isSame(successEquals, old?.equals)
  if (isSame(successStatus, old?.status) && isSame(successAt, old?.at) && sameCodes) return old
  if (!successStatus && !successAt && !successEquals) return null
  return {
    status: listOf(successStatus)?.map(Number),
    at: successAt,
    equals: sameCodes ? old?.equals : listOf(successEquals),
  }
}

export function SuccessFields({ success }: { success: Success | null }): ReactNode {
  return (
    <>
      <Field
        label="Statuses of a success"
        name="successStatus"
        placeholder="200, 302"
        pattern="\s*[2-5]\d\d(\s*,\s*[2-5]\d\d)*\s*"
        title="Statuses with commas between them, such as 200, 302"
        defaultValue={listText(success?.status)}
        hint="Only successes count for readiness. Empty for any 2xx, or a redirect after a write. A change starts the count again."
      />
      <div className="fields">
        <Field
          label="Place of the result code"
          name="successAt"
          className="mono"
          placeholder="$.body.resultCode"
          defaultValue={success?.at}
          hint="Empty to recognise GraphQL, JSON-RPC and SOAP errors."
        />
        <Field
          label="Codes of a success"
          name="successEquals"
          placeholder="0000, OK"
          defaultValue={listText(success?.equals)}
        />
      </div>
    </>
  )
}
