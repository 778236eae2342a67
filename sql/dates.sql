CREATE TABLE dates AS
SELECT d::date, ts::timestamp, (ts::timestamp AT TIME ZONE 'UTC') AS tz, n::int
FROM unnest('{-infinity,"4714-11-24 BC",1999-12-31,2000-01-01,2024-02-29,294277-01-01,
              5874897-12-31,infinity,NULL}'::text[]) d,
     unnest('{-infinity,"1999-12-31 23:59:59.999999",2000-01-01,2024-02-29,
              "294276-12-31 23:59:59",infinity,NULL}'::text[]) ts,
     unnest('{-1,0,60}'::text[]) n;
VACUUM dates;
CHECKPOINT;

SELECT * FROM each_operator('dates', '= <> < <= > >=',
    'd @ ''2000-01-01''', 'ts @ ''2000-01-01''', 'tz @ ''2000-01-01 01:00+01''', 'd @ ts', 'ts @ d');
SELECT * FROM filters('dates',
    'd < date ''1999-03-01'' + interval ''1 year''', 'd IN (''2024-02-29'', ''infinity'')',
    'd + n = ''2000-02-29''', 'd - n = ''2000-01-01''', 'd - date ''2000-01-01'' < n',
    'd::timestamp = ts', 'CASE WHEN d BETWEEN ''1000-01-01'' AND ''3000-01-01'' OR d = ''infinity'' THEN d + n >= ''2000-02-29'' END',
    'CASE WHEN d > ''-infinity'' AND d < ''3000-01-01'' THEN d - date ''2000-01-01'' = n END');
DROP TABLE dates;
