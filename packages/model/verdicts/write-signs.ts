/** The ways in which a replay is seen to write, each as an operator is told of it. */
export const WRITE_SIGNS = {
  refused: 'A replay tried to write to the database, and was refused.',
  counter: "A number in its answer moved on with each replay, and legacy's next answer went on from there.",
}
export type WriteSign = keyof typeof WRITE_SIGNS
