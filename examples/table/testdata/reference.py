"""Writes untidy tables to a folder, and prints as JSON some command lines with the records that pandas gives for each."""

import datetime
import decimal
import json
import os
import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

random = np.random.default_rng(1)


def draw(n: int, choices: Any, nulls: float = 0.1) -> list[Any]:
    return [None if random.random() < nulls else choices[i] for i in random.integers(len(choices), size=n)]


def make(n: int, cities: list[str], **more: list[Any]) -> Any:
    return pa.table({
        "city": draw(n, cities),
        "shop": draw(n, range(-3, 9)),
        "order": draw(n, [2**60 + 7 * i for i in range(4000)], 0),
        "rate": draw(n, [-0.0, 0.0, 0.1, -2.5, 3.0, np.nan, np.inf]),
        **more,
    })


def save(name: str, table: Any, **options: Any) -> Any:
    """NaN and null are distinct in the Parquet file."""
    pq.write_table(table, f"{name}.parquet", row_group_size=1700, **options)
    frame = table.to_pandas()
    frame.to_csv(f"{name}.csv", index=False)
    return frame


def grouped(frame: Any, by: list[str], calls: str, dropna: bool = True) -> Any:
    named = {c: (c[c.index("(") + 1 : -1], c[: c.index("(")]) if "(" in c else (by[0], "size") for c in calls.split(",")}
    return frame.groupby(by, dropna=dropna).agg(**named).reset_index()


def other_types() -> Any:
    when = datetime.datetime(2001, 2, 3, 4, 5, 6)
    pq.write_table(pa.table({
        "flag": [True, None], "small": pa.array([-8, None], pa.int8()), "u32": pa.array([2**32 - 1, 0], pa.uint32()),
        "u64": pa.array([2**64 - 1, 0], pa.uint64()), "single": pa.array([0.1, None], pa.float32()), "list": [[1, 2], []],
        "money": [decimal.Decimal("-12.34"), None], "day": [when.date(), None], "when": [None, when],
        "kind": pa.array(["b", "a"]).dictionary_encode(), "nothing": [None, None], "point": [{"x": 1}, None],
    }), "types.parquet", compression="gzip")
    return pd.DataFrame(
        [["True", -8, 2**32 - 1, 2**64 - 1, 0.1, -12.34, "2001-02-03", None, "b", None, 1], [None, None, 0, 0, None, None, None, when, "a", None, None]],
        columns="flag small u32 u64 single money day when kind nothing point.x".split(), dtype=object)


def cases(kind: str) -> list[tuple[list[str], Any]]:
    s, p = sales, places
    calls = "count,count(price),sum(price),mean(price),min(price),max(price),sum(shop),mean(shop),max(shop),min(city),count(city)"
    join = ["-join", f"places.{kind}"]
    every = [
        ([], s),
        (["-where", "price > 10", "-where", "shop <= 2.5"], s[(s.price > 10) & (s.shop <= 2.5)]),
        (["-where", "city != Oslo", "-where", "rate == 0"], s[(s.city != "Oslo") & (s.rate == 0)]),
        (["-where", "city >= 'P'", "-where", "rate is null"], s[(s.city >= "P") & s.rate.isna()]),
        (["-where", f"order < {2**60 + 700}", "-where", "rate != 3"], s[(s.order < 2**60 + 700) & (s.rate != 3)]),
        (["-where", "city = Rome", "-group", "shop"], grouped(s[s.city == "Rome"], ["shop"], "count")),
        (["-group", "city", "-agg", "count,max(order),mean(order),sum(rate)"], grouped(s, ["city"], "count,max(order),mean(order),sum(rate)")),
        (["-group", "order", "-agg", calls], grouped(s, ["order"], calls)),
        (["-group", "rate", "-agg", calls, "-nulls"], grouped(s, ["rate"], calls, dropna=False)),
        (["-group", "shop,city,rate", "-agg", "count,min(price)"], grouped(s, ["shop", "city", "rate"], "count,min(price)")),
        (["-agg", calls], grouped(s.assign(all=0), ["all"], calls).drop(columns="all")),
        ([*join, "-on", "city"], s.merge(p, on="city")),
        ([*join, "-on", "order", "-left"], s.merge(p, on="order", how="left")),
        ([*join, "-on", "city,shop,rate", "-left"], s.merge(p.astype({"order": object}), on=["city", "shop", "rate"], how="left")),
        ([*join, "-on", "rate=floor"], s.merge(p, left_on="rate", right_on="floor")),
        ([*join, "-on", "shop", "-where", "floor > 0", "-group", "city_y", "-agg", "sum(price)"],
         grouped(s.merge(p, on="shop").query("floor > 0"), ["city_y"], "sum(price)")),
    ]
    return [([f"sales.{kind}", *args], frame) for args, frame in every]


def records(frame: Any) -> list[list[str]]:
    return [list(frame.columns), *(["" if pd.isna(x) else str(x) for x in row] for row in frame.astype(object).to_numpy().tolist())]


os.chdir(sys.argv[1])
sales = save("sales", make(4000, ["Oslo", "Paris, TX", 'The "Hague"', "Zürich", "two\nlines", "oslo"], price=draw(4000, random.normal(10, 20, 999).round(2))))
places = save("places", make(12, ["Oslo", "Lima", "Zürich"], floor=draw(12, range(4), 0)), compression="zstd")
pd.DataFrame({"wait": np.array([90], "timedelta64[ms]")}).to_parquet("waits.parquet")
everything = [*cases("csv"), *cases("parquet"), (["types.parquet"], other_types())]
print(json.dumps([{"Args": args, "Records": records(frame)} for args, frame in everything]))
