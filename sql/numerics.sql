CREATE TABLE numerics AS
SELECT a::numeric, b::numeric(18,3), i::int
FROM unnest('{0,0.000,1,1.0,-1,0.05,-0.05,0.00001234,9999.9999,10000,123456789.125,
              9223372036854775807,9223372036854775808,1e40,-1e-30,1e300,1.5e-70,
              NaN,Infinity,-Infinity,NULL}'::text[]) a,
     unnest('{0,1,-0.05,10000,123456789.125,999999999999999.999,NULL}'::text[]) b,
     unnest('{0,3}'::text[]) i;
VACUUM numerics;
CHECKPOINT;

-- Stored values are compared on the device, however wide.
SELECT * FROM each_operator('numerics', '= <> < <= > >=',
    'a @ b', 'a @ 1', 'a @ -0.05', 'a @ 1e40', 'a @ 0.000012340', 'a @ ''NaN''', 'a @ ''-Infinity''');
SELECT * FROM filters('numerics', 'a IN (1.00, 1e300, ''NaN'', -1e-30, 0)', 'b NOT IN (1, 10000)');

-- Arithmetic is exact, and what does not fit 64 bits is rechecked.
SELECT * FROM each_operator('numerics', '= < >', 'b + 0 @ a', 'a * 1 @ 0.00001234', 'b @ i');
SELECT * FROM each_operator('numerics', '+ - * %',
    'b @ 0.07 > 0.02', 'b @ b = 0', 'b = 0 OR a @ b >= 1', 'b @ 1e30 > 0');
SELECT * FROM filters('numerics',
    '-a = 0.05', 'abs(b) = 0.05', 'b * (1 - 0.05) = 9500', 'b + i IN (4, 2.95)',
    'coalesce(b, 0) = 0', 'b / 3 > 1');
DROP TABLE numerics;
