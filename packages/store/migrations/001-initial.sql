-- Every setting has two layers: what the config file declares, and what was changed through the admin API.
create table settings (
  singleton boolean primary key default true check (singleton),
  version bigint not null,
  from_file jsonb not null default '{}',
  overrides jsonb not null default '{}',
  -- What it takes to be ready. It is in no file, so that each change has an author.
  criteria jsonb not null default '{}'
);
-- Versions follow the clock, so that a store made anew still outranks what gateways remember of the old one.
insert into settings (version) values (extract(epoch from clock_timestamp()) * 1000);

create table apis (
  id text primary key,
  name text not null,
  source text not null default 'discovered' check (source in ('file', 'operator', 'discovered')),
  selector jsonb,
  from_file jsonb not null default '{}',
  overrides jsonb not null default '{}',
  criteria jsonb not null default '{}',
  -- Earlier verdicts were reached under other rules, and do not count toward readiness.
  counting_since timestamptz,
  -- The version of the settings in which the cutover was last changed, and the rollback if that was one.
  cutover_version bigint,
  rolled_back jsonb,
  created_at timestamptz not null default now()
);

-- Adds two objects of numbers, key by key.
create function add_tallies(a jsonb, b jsonb) returns jsonb language sql immutable as $$
  select a || coalesce(jsonb_object_agg(key, value::bigint + coalesce((a ->> key)::bigint, 0)), '{}')
  from jsonb_each_text(b)
$$;

create aggregate sum_tallies(jsonb) (sfunc = add_tallies, stype = jsonb, initcond = '{}');

-- A request is counted once in each span. 'all' starts at the epoch.
create table counts (
  span text not null check (span in ('minute', 'hour', 'day', 'all')),
  api_id text not null references apis on delete cascade,
  start timestamptz not null,
  match bigint not null,
  waived bigint not null,
  partial bigint not null,
  mismatch bigint not null,
  inconclusive bigint not null,
  error bigint not null,
  skipped bigint not null,
  reasons jsonb not null,
  legacy_ms jsonb not null,
  candidate_ms jsonb not null,
  primary key (span, api_id, start)
) with (fillfactor = 70);

-- The counts of all APIs together, under an empty api_id.
create table totals (like counts including all) with (fillfactor = 70);

create table builds (
  api_id text not null references apis on delete cascade,
  build text not null,
  first_seen timestamptz not null,
  last_seen timestamptz not null,
  verdicts jsonb not null,
  -- The verdicts that readiness is judged by, and one bit for each request that ended as a match or as partial.
  standing jsonb not null,
  matched bit(2048),
  partly_matched bit(2048),
  primary key (api_id, build)
) with (fillfactor = 70);

-- While a deployment rolls, two builds answer at once. The one that came later is the current one.
create view current_builds as
select distinct on (api_id) * from builds order by api_id, date_trunc('minute', last_seen) desc, first_seen desc;

create table findings (
  id text primary key,
  api_id text not null references apis on delete cascade,
  kind text not null,
  place text not null,
  noise boolean not null,
  suggestion jsonb,
  count bigint not null,
  intermittent bigint not null,
  first_seen timestamptz not null,
  last_seen timestamptz not null,
  first_build text not null,
  last_build text not null,
  cause_id text not null,
  state text not null default 'open' check (state in ('open', 'ruled', 'waived', 'legacy-bug', 'fixed')),
  -- Who last changed the state, when, to what and why.
  triage jsonb,
  -- An exchange later than this that shows it opens it again.
  reopens_after timestamptz,
  announced boolean not null default false
) with (fillfactor = 70);
create index on findings (api_id);
create index on findings (cause_id);
create index on findings (id) where not announced;

-- One exchange can be an example of several findings, and is kept once.
create table examples (
  id uuid primary key,
  at timestamptz not null,
  provisional boolean not null,
  request_key text not null,
  summary jsonb not null,
  content text not null
);

create table finding_examples (
  finding_id text not null references findings on delete cascade,
  example_id uuid not null references examples on delete cascade,
  glimpse text not null,
  primary key (finding_id, example_id)
);
create index on finding_examples (example_id);

-- The traits of exchanges that matched.
create table samples (
  api_id text not null references apis on delete cascade,
  at timestamptz not null,
  traits text not null
);
create index on samples (api_id);

create table heartbeat (
  singleton boolean primary key default true check (singleton),
  recorded_at timestamptz not null,
  compared_at timestamptz,
  lag_ms bigint
);

-- The batch numbers that have been counted, per run of a gateway.
create table sources (
  id text primary key,
  counted int8multirange not null,
  last_seen timestamptz not null
);

-- How far each partition has been counted.
create table offsets (
  stream text primary key,
  next bigint not null,
  newest_at bigint not null
);

create table unreadable (
  cause text primary key,
  count bigint not null,
  last_seen timestamptz not null,
  last_position text
);

create table tokens (
  id text primary key,
  name text not null,
  role text not null check (role in ('viewer', 'operator')),
  hash text not null unique,
  created_at timestamptz not null default now(),
  created_by text not null
);
create unique index on tokens (lower(name));

create table audit (
  id bigint generated always as identity primary key,
  at timestamptz not null default now(),
  author text not null,
  action text not null,
  target text not null,
  api_id text,
  before jsonb,
  after jsonb
);
create index on audit (api_id, id);

-- A report covers what the books gained since its schedule's mark, so no verdict is in two reports or in none.
create table schedules (
  id text primary key,
  name text not null,
  cron text not null,
  zone text not null,
  api_id text references apis on delete cascade,
  deliver boolean not null,
  due_at timestamptz not null,
  marked_at timestamptz not null default now(),
  mark text
);
insert into schedules (id, name, cron, zone, deliver, due_at)
values ('0000000000000001', 'Daily', '0 0 * * *', 'UTC', true, date_trunc('day', now(), 'UTC') + interval '24 hours');

create table reports (
  id text primary key,
  title text not null,
  period_start timestamptz,
  period_end timestamptz not null,
  made_by text,
  summary jsonb not null,
  document text not null
);
create index on reports (period_end);

-- Messages for the webhook. One with no next_at has been delivered, or given up.
create table deliveries (
  id bigint generated always as identity primary key,
  subject text not null,
  report_id text references reports on delete cascade,
  message jsonb not null,
  created_at timestamptz not null default now(),
  attempts int not null default 0,
  next_at timestamptz default now(),
  failure text
);
create index on deliveries (next_at) where next_at is not null;
create index on deliveries (report_id);

create table alerts (
  singleton boolean primary key default true check (singleton),
  causes boolean not null default true,
  writes boolean not null default true,
  sent_at timestamptz
);
insert into alerts default values;
