import { type ComponentProps, type ReactNode, type SyntheticEvent, useEffect, useId, useRef, useState } from 'react'
import { useAction, useMayChange } from '../client.js'
import { toPercent } from '../format.js'

/** A form's values by name. An empty field, or a box that is not ticked, is undefined. */
export type Fields = Record<string, string | undefined>

export function fieldsOf(form: HTMLFormElement): Fields {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim() || undefined]))
}

export function onSubmit(submit: (fields: Fields) => void): (event: SyntheticEvent<HTMLFormElement>) => void {
  return (event) => {
    event.preventDefault()
    submit(fieldsOf(event.currentTarget))
  }
}

interface Labelled {
  label: string
  hint?: string
}

type LabelIds = { id: string; 'aria-describedby'?: string }

function useLabelled({ label, hint }: Labelled, control: (ids: LabelIds) => ReactNode): ReactNode {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

export function Field({ label, hint, ...input }: Labelled & ComponentProps<'input'>): ReactNode {
  return useLabelled({ label, hint }, (ids) => <input autoComplete="off" spellCheck={false} {...ids} {...input} />)
}

export function NumberField(props: ComponentProps<typeof Field>): ReactNode {
  return <Field type="number" min={0} required {...props} />
}

export function PercentField({ share, ...props }: { share: number } & ComponentProps<typeof Field>): ReactNode {
  return <NumberField max={100} step="any" defaultValue={toPercent(share)} {...props} />
}

type ChoiceProps = Labelled & { options: Record<string, string> } & ComponentProps<'select'>

export function Choice({ label, hint, options, ...select }: ChoiceProps): ReactNode {
  return useLabelled({ label, hint }, (ids) => (
    <select {...ids} {...select}>
      {Object.entries(options).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  ))
}

export function Tick({ label, ...input }: { label: string } & ComponentProps<'input'>): ReactNode {
  return (
    <label className="tick">
      <input type="checkbox" {...input} />
      {label}
    </label>
  )
}

export function ZoneField({ defaultValue }: { defaultValue: string }): ReactNode {
  const id = useId()
  return (
    <>
      <Field label="Time zone" name="zone" list={id} defaultValue={defaultValue} required />
      <datalist id={id}>
        {Intl.supportedValuesOf('timeZone').map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
    </>
  )
}

export function Failure({ error }: { error: Error | null }): ReactNode {
  return (
    error && (
      <p className="failure" role="alert">
        {error.message}
      </p>
    )
  )
}

/** A button that does one thing at once. Unless it only `reads`, a viewer does not see it. */
export function Action({
  run,
  reads,
  children,
  ...button
}: { run(): Promise<unknown>; reads?: boolean } & ComponentProps<'button'>): ReactNode {
  const action = useAction(run)
  if (!useMayChange() && !reads) return null
  return (
    <>
      <button
        type="button"
        aria-busy={action.isPending}
        onClick={() => action.isPending || action.mutate()}
        {...button}
      >
        {children}
      </button>
      <Failure error={action.error} />
    </>
  )
}

export function Toggle({
  label,
  on,
  run,
}: {
  label: string
  on: boolean
  run(on: boolean): Promise<unknown>
}): ReactNode {
  const action = useAction(run)
  return (
    <>
      <button
        type="button"
        role="switch"
        className="switch"
        aria-label={label}
        aria-checked={action.isPending ? action.variables : on}
        disabled={!useMayChange()}
        onClick={() => action.isPending || action.mutate(!on)}
      />
      <Failure error={action.error} />
    </>
  )
}

interface DialogProps<T> {
  title: string
  /** The text of the button that submits. */
  verb: string
  /** What is being changed. `submit` gets it as it was when the dialog opened, with the revision of that moment. */
  subject: T
  submit(fields: Fields, subject: T): Promise<unknown>
  children?: ReactNode
}

interface DialogButtonProps<T> extends Omit<DialogProps<T>, 'title' | 'verb'> {
  label: string
  /** The button's accessible name, where `label` alone does not say what it acts on. */
  name?: string
  className?: string
  /** By default the button's name, and its label. */
  title?: string
  verb?: string
}

/** A button that opens a form in a dialog. A viewer does not see it. */
export function DialogButton<T>({ label, className, name, ...dialog }: DialogButtonProps<T>): ReactNode {
  const [open, setOpen] = useState(false)
  if (!useMayChange()) return null
  return (
    <>
      <button
        type="button"
        className={className}
        aria-label={name}
        aria-haspopup="dialog"
        onClick={() => setOpen(true)}
      >
        {label}
      </button>
      {open && <Dialog title={name ?? label} verb={label} {...dialog} closed={() => setOpen(false)} />}
    </>
  )
}

export function Dialog<T>({
  title,
  verb,
  subject,
  submit,
  children,
  closed,
}: DialogProps<T> & { closed(): void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null)
  const [opened] = useState(subject)
  const close = (): void => dialog.current?.close()
  const action = useAction((fields: Fields) => submit(fields, opened).then(close))
  useEffect(() => dialog.current?.showModal(), [])
  return (
    <dialog ref={dialog} aria-label={title} onClose={closed}>
      <form onSubmit={onSubmit((fields) => action.isPending || action.mutate(fields))}>
        <h2>{title}</h2>
        {children}
        <Failure error={action.error} />
        <div className="row end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" className="primary" aria-busy={action.isPending}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  )
}

interface EditorProps<T> {
  subject: T
  submit(fields: Fields, subject: T): Promise<unknown>
  children(subject: T): ReactNode
}

/** A form that follows `subject` until it is touched. From then on it holds to the revision that the user saw. */
export function Editor<T extends { revision: string }>({ subject, submit, children }: EditorProps<T>): ReactNode {
  const [held, setHeld] = useState<T>()
  const [discards, setDiscards] = useState(0)
  const shown = held ?? subject
  const mayChange = useMayChange()
  const action = useAction((fields: Fields) => submit(fields, shown).then(() => setHeld(undefined)))
  function discard(): void {
    setHeld(undefined)
    setDiscards(discards + 1)
    action.reset()
  }
  return (
    <form
      className="editor"
      onChange={() => setHeld(shown)}
      onReset={discard}
      onSubmit={onSubmit((fields) => held && !action.isPending && action.mutate(fields))}
    >
      <fieldset key={`${shown.revision} ${discards}`} disabled={!mayChange}>
        {children(shown)}
      </fieldset>
      <Failure error={action.error} />
      {mayChange && (
        <div className="row">
          <button type="submit" className={held && 'primary'} aria-disabled={!held} aria-busy={action.isPending}>
            Save
          </button>
          {held && <button type="reset">Discard</button>}
          <span className="good" role="status">
            {action.isSuccess && !held && 'Saved'}
          </span>
        </div>
      )}
    </form>
  )
}

export function CopyButton({ text }: { text(): string }): ReactNode {
  const action = useAction(() => navigator.clipboard.writeText(text()))
  // The clipboard is there only over HTTPS and on localhost.
  if (!navigator.clipboard) return null
  return (
    <button type="button" onClick={() => action.mutate()}>
      {action.isSuccess ? 'Copied' : action.isError ? 'Not allowed' : 'Copy'}
    </button>
  )
}
