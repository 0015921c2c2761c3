import { afterAll } from 'vitest'
import { cleanUp } from './command.js'

afterAll(cleanUp)
