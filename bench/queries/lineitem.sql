-- Everyday queries on TPC-H's largest table. Every ORDER BY is total, so each has one right answer.

-- name: select
SELECT * FROM lineitem WHERE l_partkey = 1234;

-- name: like
SELECT count(*) FROM lineitem WHERE l_comment LIKE '%express%deposits%';

-- name: suppliers
SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem
GROUP BY l_suppkey
ORDER BY revenue DESC, l_suppkey
LIMIT 5;

-- name: top10
SELECT l_orderkey, l_linenumber, l_extendedprice
FROM lineitem
ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber
LIMIT 10;
