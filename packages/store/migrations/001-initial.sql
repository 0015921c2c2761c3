-- Every setting has two layers: what the config file declares, and what was changed through the admin API.
create table settings (
  singleton boolean primary key default true check (singleton),
  version bigint not null,
  from_file jsonb not null default '{}',
  overrides jsonb not null default '{}'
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
  created_at timestamptz not null default now()
);

-- Adds two objects of numbers, key by key.
create function add_tallies(a jsonb, b jsonb) returns jsonb language sql immutable as $$
  select a || coalesce(jsonb_object_agg(key, value::bigint + coalesce((a ->> key)::bigint, 0)), '{}')
  from jsonb_each_text(b)
$$;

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

create table builds (
  api_id text not null references apis on delete cascade,
  build text not null,
  first_seen timestamptz not null,
  last_seen timestamptz not null,
  verdicts jsonb not null,
  primary key (api_id, build)
) with (fillfactor = 70);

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
  last_build text not null
) with (fillfactor = 70);
create index on findings (api_id);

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
  primary key (finding_id, example_id)
);
create index on finding_examples (example_id);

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
