import { Command } from 'commander'
import { writeExample } from '../../demo/example.js'

export default new Command('example')
  .description('write the demo ledger and its suite to a new folder, to try record, check, repair and gate on')
  .argument('<DIR>', 'a folder that is empty or does not exist')
  .action((folder: string) => {
    writeExample(folder)
    console.log(`Wrote the ledger to ${folder}. There, run: npx understudy record`)
  })
