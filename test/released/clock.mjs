// Loaded with --import, this sets a process's clock back by $CLOCK_BEHIND_MS, so that a fixture never ages.
const realNow = Date.now
const now = () => realNow() - Number(process.env.CLOCK_BEHIND_MS)

globalThis.Date = new Proxy(Date, {
  construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [now()], subclass),
  get: (target, key) => (key === 'now' ? now : target[key]),
})
