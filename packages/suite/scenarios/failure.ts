/** Ends one run of a scenario. Its message may hold real values, and is masked before it is shown. */
export class RunFailure extends Error {
  override name = 'RunFailure'
}
