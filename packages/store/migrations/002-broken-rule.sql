-- The rule that a finding's values break, if they break one.
alter table findings add column rule jsonb;
