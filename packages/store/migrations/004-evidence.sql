-- One bit for each of legacy's answers to the requests in `matched` and `partly_matched`.
alter table builds add column answers bit(2048);

-- Answers were not told apart before, so each of the earlier requests stands for an answer of its own.
update builds set answers = coalesce(matched | partly_matched, matched, partly_matched);

-- Neither the reasons of the earlier errors are known nor their times, so they are taken to span the build's traffic.
update builds set standing = standing || jsonb_build_object('against', jsonb_build_object('error', jsonb_build_object(
  'count', standing -> 'error',
  'first', 0,
  'last', coalesce((standing ->> 'match')::bigint, 0) + coalesce((standing ->> 'partial')::bigint, 0),
  'at', floor(extract(epoch from last_seen) * 1000)
)))
where (standing ->> 'error')::bigint > 0;

create or replace view current_builds as
select distinct on (api_id) * from builds order by api_id, date_trunc('minute', last_seen) desc, first_seen desc;
