"""The TPC-H tables, whose rows come from tpchgen-cli."""

import math

from .tables import LOADERS, Table

_COLUMNS = {
    "lineitem": """
        l_orderkey bigint, l_partkey integer, l_suppkey integer, l_linenumber integer,
        l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2),
        l_tax numeric(15,2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
        l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
        l_comment varchar(44)""",
    "orders": """
        o_orderkey bigint, o_custkey integer, o_orderstatus char(1), o_totalprice numeric(15,2),
        o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority integer,
        o_comment varchar(79)""",
    "partsupp": """
        ps_partkey integer, ps_suppkey integer, ps_availqty integer, ps_supplycost numeric(15,2),
        ps_comment varchar(199)""",
    "part": """
        p_partkey integer, p_name varchar(55), p_mfgr char(25), p_brand char(10),
        p_type varchar(25), p_size integer, p_container char(10), p_retailprice numeric(15,2),
        p_comment varchar(23)""",
    "customer": """
        c_custkey integer, c_name varchar(25), c_address varchar(40), c_nationkey integer,
        c_phone char(15), c_acctbal numeric(15,2), c_mktsegment char(10), c_comment varchar(117)""",
    "supplier": """
        s_suppkey integer, s_name char(25), s_address varchar(40), s_nationkey integer,
        s_phone char(15), s_acctbal numeric(15,2), s_comment varchar(101)""",
    "nation": "n_nationkey integer, n_name char(25), n_regionkey integer, n_comment varchar(152)",
    "region": "r_regionkey integer, r_name char(25), r_comment varchar(152)",
}

_INDEXES = {
    # Without the second, Q17 and Q20 scan lineitem once for each part.
    "lineitem": {"pkey": "l_orderkey, l_linenumber", "partsupp": "l_partkey, l_suppkey"},
    "orders": {"pkey": "o_orderkey"},
    "partsupp": {"pkey": "ps_partkey, ps_suppkey"},
    "part": {"pkey": "p_partkey"},
    "customer": {"pkey": "c_custkey"},
    "supplier": {"pkey": "s_suppkey"},
    "nation": {"pkey": "n_nationkey"},
    "region": {"pkey": "r_regionkey"},
}

# A generator takes a second to start, so only the large tables are shared out.
_LOADERS_PER_SCALE = {"lineitem": 16, "orders": 1, "partsupp": 0.5}


def tables(scale: float) -> list[Table]:
    return [
        Table(
            "tpch",
            name,
            columns.replace(", ", " NOT NULL, ").replace(",\n", " NOT NULL,\n") + " NOT NULL",
            parts=min(LOADERS, math.ceil(scale * _LOADERS_PER_SCALE.get(name, 0)) or 1),
            indexes=_INDEXES[name],
            large=name in _LOADERS_PER_SCALE,
        )
        for name, columns in _COLUMNS.items()
    ]


def generator(file_format: str, scale: float, tables: str) -> list[str]:
    return ["tpchgen-cli", file_format, "--quiet", f"--scale-factor={scale}", f"--tables={tables}"]
