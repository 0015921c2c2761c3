import { randomBytes } from 'node:crypto'
import { rm, writeFile } from 'node:fs/promises'

/** Enough for the store to recover from a crash and take the counts that wait for it. */
const RESERVE_BYTES = 8 * 2 ** 20
const ROOM_BYTES = 2 * 2 ** 20

/** Disk space that is held back in a file, so that a process can still stop and start once the disk is full. */
export interface Reserve {
  /** Holds the space back, if that leaves the store some room. */
  hold(): Promise<void>
  release(): Promise<void>
  /** Rejects with the cause unless `bytes`, by default a little, can be written beside the file. */
  checkRoom(bytes?: number): Promise<void>
}

export function diskReserve(file: string): Reserve {
  const release = (): Promise<void> => rm(file, { force: true }).catch(() => {})
  // Only a write also meets a quota, and a file system may compress anything but random bytes.
  const checkRoom = (bytes = ROOM_BYTES): Promise<void> =>
    writeFile(`${file}.check`, randomBytes(bytes)).finally(() => rm(`${file}.check`, { force: true }))
  return {
    hold: () =>
      writeFile(file, randomBytes(RESERVE_BYTES))
        .then(() => checkRoom())
        .catch(release),
    release,
    checkRoom,
  }
}

export function isDiskFull(cause: string): boolean {
  return /ENOSPC|EDQUOT|no space left|quota exceeded/i.test(cause)
}
