"""The queries, in SQL that both PostgreSQL and DuckDB accept.

Q1, Q6 and Q14 are TPC-H's, with its validation parameters. Every ORDER BY that feeds a LIMIT is
total, so that each query has one right answer.
"""

QUERIES = {
    "q6": """
        SELECT sum(l_extendedprice * l_discount) AS revenue
        FROM lineitem
        WHERE l_shipdate >= date '1994-01-01'
          AND l_shipdate < date '1994-01-01' + interval '1' year
          AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01
          AND l_quantity < 24""",
    "select": "SELECT * FROM lineitem WHERE l_partkey = 1234",
    "like": "SELECT count(*) FROM lineitem WHERE l_comment LIKE '%express%deposits%'",
    "q1": """
        SELECT l_returnflag, l_linestatus,
               sum(l_quantity) AS sum_qty,
               sum(l_extendedprice) AS sum_base_price,
               sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
               sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
               avg(l_quantity) AS avg_qty,
               avg(l_extendedprice) AS avg_price,
               avg(l_discount) AS avg_disc,
               count(*) AS count_order
        FROM lineitem
        WHERE l_shipdate <= date '1998-12-01' - interval '90' day
        GROUP BY l_returnflag, l_linestatus
        ORDER BY l_returnflag, l_linestatus""",
    "q14": """
        SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%'
                                 THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
               / sum(l_extendedprice * (1 - l_discount)) AS promo_revenue
        FROM lineitem, part
        WHERE l_partkey = p_partkey
          AND l_shipdate >= date '1995-09-01'
          AND l_shipdate < date '1995-09-01' + interval '1' month""",
    "suppliers": """
        SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM lineitem
        GROUP BY l_suppkey
        ORDER BY revenue DESC, l_suppkey
        LIMIT 5""",
    "top10": """
        SELECT l_orderkey, l_linenumber, l_extendedprice
        FROM lineitem
        ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber
        LIMIT 10""",
}

# The queries whose cost is the scan.
SCAN_QUERIES = ["q6", "select", "like"]


def is_ordered(query: str) -> bool:
    return "ORDER BY" in QUERIES[query]
