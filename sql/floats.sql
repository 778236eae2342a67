CREATE TABLE floats AS
SELECT r::float4, d::float8, n::int8
FROM unnest('{NaN,Infinity,-Infinity,0,-0,0.1,2.5,-3.5,3e38,1e-45,NULL}'::text[]) r,
     unnest('{NaN,Infinity,-Infinity,0,-0,0.1,2.5,-3.5,1.7e308,5e-324,NULL}'::text[]) d,
     unnest('{2,16777217,9007199791611905}'::text[]) n;
VACUUM floats;
CHECKPOINT;

SELECT * FROM each_operator('floats', '= <> < <= > >=',
    'r @ d', 'd @ r', 'r @ 0.1::float4', 'r @ 0.1::float8', 'd @ ''NaN''', 'd @ ''Infinity''', 'd @ 0');
SELECT * FROM each_operator('floats', '+ - * /',
    'r @ r > 1', 'd @ d > 1', 'r @ d > 1', 'r @ 1e-30::float4 = 0', 'd @ 1e300::float8 = 0',
    'CASE WHEN abs(r) BETWEEN 0.01 AND 9 THEN r @ 0.3::float4 = (r @ 0.3::float4::float8)::float4 END',
    'CASE WHEN abs(d) NOT BETWEEN 0 AND 0.01 AND d <> 1.7e308 THEN d @ d = ''NaN'' END');
SELECT * FROM filters('floats',
    -- A fused multiply-add would keep the product's rounding error.
    'CASE WHEN d = 0.1 THEN d * 10 - 1 = 0 END',
    '-d < 0', 'abs(r) = 3.5', 'd::float4 = r', 'r::int = 2',
    'CASE WHEN abs(d) < 9 THEN d::int2 IN (2, -4) END', 'n::float4 = 16777216',
    'n::float4 = n::float8::float4', 'n > d',
    'd IN (''NaN'', 0, 2.5)', 'r NOT IN (''-0'', ''Infinity'', 0.1)');
DROP TABLE floats;
