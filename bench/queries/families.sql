-- One filter for each family of types and functions. Each keeps a small share of the rows.

-- name: integers
SELECT count(*), sum(id) FROM sample
WHERE small * 3 + quantity % 100 < 150 AND abs(big - quantity) / 2 > 1000;

-- name: floats
SELECT count(*), sum(id) FROM sample
WHERE ratio * 2 + weight < 20 AND floor(weight) <> 3;

-- name: numeric
SELECT count(*), sum(id) FROM sample
WHERE round(price * (1 - 0.07), 1) BETWEEN 100 AND 200;

-- name: dates
SELECT count(*), sum(id) FROM sample
WHERE day + 30 < date '2023-01-01' AND extract(month FROM day) = 2;

-- name: time-zones
SELECT count(*), sum(id) FROM sample
WHERE extract(hour FROM moment) = 3 AND date_trunc('month', moment) >= '2022-03-01';

-- name: interval
SELECT count(*), sum(id) FROM sample
WHERE duration > interval '23 hours' AND clock < time '12:00';

-- name: uuid
SELECT count(*), sum(id) FROM sample
WHERE token < '04000000-0000-0000-0000-000000000000';

-- name: enum
SELECT count(*), sum(id) FROM sample
WHERE state > 'shipped' AND state <> 'returned' AND small < 100;

-- name: money
SELECT count(*), sum(id) FROM sample
WHERE fee BETWEEN 10::money AND 20::money;

-- name: inet
SELECT count(*), sum(id) FROM sample
WHERE address << inet '10.16.0.0/14';

-- name: bytea
SELECT count(*), sum(id) FROM sample
WHERE digest < '\x04'::bytea AND length(digest) = 16;

-- name: arrays
SELECT count(*), sum(id) FROM sample
WHERE 7 = ANY (tags) OR tags @> ARRAY[11, 12];

-- name: jsonb
SELECT count(*), sum(id) FROM sample
WHERE document @> '{"kind": "gift"}' AND document ? 'rank' AND document ->> 'rank' = '7';

-- name: text-equality
SELECT count(*), sum(id) FROM sample
WHERE city = 'Zürich' AND code <> 'AA';

-- name: text-like
SELECT count(*), sum(id) FROM sample
WHERE note LIKE '%late%parcel%';

-- name: text-ilike
SELECT count(*), sum(id) FROM sample
WHERE note ILIKE '%URGENT%Parcel%';

-- name: substring
SELECT count(*), sum(id) FROM sample
WHERE substring(note FROM 1 FOR 4) = 'late' AND position('parcel' IN note) > 0
  AND length(city) = 6 AND starts_with(city, 'Z');

-- name: regex
SELECT count(*), sum(id) FROM sample
WHERE note ~ '(late|lost) parcel [0-9]*7$';

-- name: in-list
SELECT count(*), sum(id) FROM sample
WHERE quantity IN (
    8, 30, 66, 116, 180, 258, 350, 456, 576, 710, 858, 1020, 1196, 1386, 1590, 1808, 2040, 2286,
    2546, 2820, 3108, 3410, 3726, 4056, 4400, 4758, 5130, 5516, 5916, 6330, 6758, 7200, 7656,
    8126, 8610, 9108, 9620, 10146, 10686, 11240, 11808, 12390, 12986, 13596, 14220, 14858,
    15510, 16176, 16856, 17550, 18258, 18980, 19716, 20466, 21230, 22008, 22800, 23606, 24426,
    25260, 26108, 26970, 27846, 28736, 29640, 30558, 31490, 32436, 33396, 34370, 35358, 36360,
    37376, 38406, 39450, 40508, 41580, 42666, 43766, 44880, 46008, 47150, 48306, 49476, 50660,
    51858, 53070, 54296, 55536, 56790, 58058, 59340, 60636, 61946, 63270, 64608, 65960, 67326,
    68706, 70100, 71508, 72930, 74366, 75816, 77280, 78758, 80250, 81756, 83276, 84810, 86358,
    87920, 89496, 91086, 92690, 94308, 95940, 97586, 99246, 100920, 102608, 104310, 106026,
    107756, 109500, 111258, 113030, 114816, 116616, 118430, 120258, 122100, 123956, 125826,
    127710, 129608, 131520, 133446, 135386, 137340, 139308, 141290, 143286, 145296, 147320,
    149358, 151410, 153476, 155556, 157650, 159758, 161880, 164016, 166166, 168330, 170508,
    172700, 174906, 177126, 179360, 181608, 183870, 186146, 188436, 190740, 193058, 195390,
    197736, 200096, 202470, 204858, 207260, 209676, 212106, 214550, 217008, 219480, 221966,
    224466, 226980, 229508, 232050, 234606, 237176, 239760, 242358, 244970, 247596, 250236,
    252890, 255558, 258240, 260936, 263646, 266370, 269108, 271860, 274626, 277406, 280200);

-- name: case
SELECT count(*), sum(id) FROM sample
WHERE CASE WHEN small < 500 THEN coalesce(rebate, 0) ELSE greatest(rebate, small / 10) END = 50
  AND nullif(small, 7) IS DISTINCT FROM 8;
