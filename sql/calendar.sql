\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TABLE moments AS
SELECT ts, ts::date AS d, ts::time AS t, ts AT TIME ZONE 'UTC' AS tz
FROM (SELECT timestamp '1995-12-25' + n * interval '11 days 7:13:17.654321' FROM generate_series(0, 500) n
      UNION ALL
      SELECT make_date(y, 1, 1) + n + time '23:59:59.999999'
      FROM unnest('{2,10,100,1900,2000,2001,2004,2005,2010,2021,2100,9999}'::int[]) y, generate_series(-4, 4) n
      UNION ALL
      SELECT unnest('{-infinity,infinity,NULL,0001-01-01,"0044-03-15 BC",294276-12-30}'::timestamp[])) m(ts);

SELECT * FROM pg_temp.computed_for('moments',
    'day week month quarter year decade century millennium isoyear dow isodow doy epoch',
    'extract(# FROM d)', 'extract(# FROM ts)', 'date_part(''#'', d)');
SELECT * FROM pg_temp.computed_for('moments', 'microseconds milliseconds second minute hour epoch',
    'extract(# FROM t)', 'extract(# FROM ts)', 'date_part(''#'', t)', 'date_part(''#'', ts)');
SELECT * FROM pg_temp.computed_for('moments',
    'microseconds ms SECOND mins hour day week month quarter year decade century millennium',
    'date_trunc(''#'', ts)');
SELECT * FROM pg_temp.computed_for('moments', '1mon -13mon P1Y-1D 36hours -400years 290000years',
    'ts + ''#''::interval', 'd - ''#''::interval', 't - ''#''::interval');
SELECT * FROM pg_temp.computed('moments', 'ts::date', 'ts::time', 'extract(julian FROM d)');
SELECT * FROM filters('moments', 'extract(hour FROM d) = 0', 'date_trunc(''dow'', ts) = ts',
    'ts AT TIME ZONE ''Nowhere/Land'' = tz');
DROP TABLE moments;

-- Every half hour around changes of the clocks: at midnight, by half an hour, and by a whole day.
CREATE TABLE changes AS
SELECT ts, ts::date AS d, ts AT TIME ZONE 'UTC' AS tz
FROM (SELECT day + n * interval '30 minutes' + n % 3 * interval '0.5 seconds'
      FROM unnest('{2024-03-10,2024-11-03,2018-11-04,2018-02-18,2024-04-07,2024-10-06,2011-12-30,
                    2090-03-12,1918-03-31}'::timestamp[]) day, generate_series(-30, 54) n
      UNION ALL
      SELECT unnest('{-infinity,infinity,NULL,1850-01-01,2300-07-01}'::timestamp[])) c(ts);

CREATE FUNCTION pg_temp.in_zone(zone text)
RETURNS TABLE (rows numeric, rechecked numeric, filter text) LANGUAGE sql SET timezone = 'UTC' AS $$
    SELECT set_config('timezone', zone, true);
    SELECT sum(rows), sum(rechecked), string_agg(DISTINCT filter, ' ') FROM pg_temp.computed('changes',
        'ts::timestamptz', 'tz::timestamp', 'd::timestamptz', 'tz::date', 'tz::time', 'd < tz', 'tz >= ts',
        'extract(hour FROM tz)', 'extract(dow FROM tz)', 'date_part(''epoch'', tz)',
        'date_trunc(''hour'', tz)', 'date_trunc(''day'', tz)', 'date_trunc(''week'', tz)',
        'tz + interval ''1 day''', 'tz - interval ''1 month 1 day 1 hour''', 'tz + interval ''24 hours''')
$$;
SELECT zone, z.*
FROM unnest('{UTC,America/New_York,America/Sao_Paulo,Australia/Lord_Howe,Pacific/Apia,Asia/Kathmandu,
              -3.5,"AAA5BBB,M3.2.0,M11.1.0"}'::text[]) zone, pg_temp.in_zone(zone) z;
SELECT * FROM pg_temp.computed_for('changes', 'utc EDT cet america/new_york UTC+3',
    'ts AT TIME ZONE ''#''', 'tz AT TIME ZONE ''#''', 'date_trunc(''day'', tz, ''#'')');
SELECT * FROM pg_temp.computed('changes', 'ts AT TIME ZONE ''MSK''');
DROP TABLE changes;

CREATE TABLE spans AS
SELECT a, b, ts, ts + interval '30 days' AS later
FROM unnest('{0,1mon,30days,720hours,-1day,1year,360days,"1 day -24 hours",1us,170000000years,NULL}'::interval[]) a,
     unnest('{0,1mon,-24hours,NULL}'::interval[]) b,
     unnest('{2024-01-31,NULL}'::timestamp[]) ts;
SELECT * FROM pg_temp.computed_for('spans', '= <> < <= > >=', 'a # b', 'a # ''1 month''', 'later - ts # a');
SELECT * FROM pg_temp.computed('spans', 'ts + a', 'greatest(a, b)', 'a IN (''1 mon'', ''0'')',
    'extract(epoch FROM later - ts)', 'extract(epoch FROM a)', 'later - ts');
DROP TABLE spans;
