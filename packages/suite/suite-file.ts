export const SUITE_FILE = 'suite.yaml'
