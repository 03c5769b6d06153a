"""Notices that a camera, a line, a zone or a line's sides have new names, and moves their history there."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from yoloscope.config import Config
from yoloscope.regions import Region
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.occupancy import JOIN_OCCUPANCY
from yoloscope.sinks.records.counts import sides_of
from yoloscope.sources.redaction import source_name

TOTALS = {
    "counts": "count = count + excluded.count",
    "watched": "seconds = seconds + excluded.seconds",
    "waits": "visits = visits + excluded.visits, seconds = seconds + excluded.seconds",
    "occupancy": JOIN_OCCUPANCY,
}
"""The tables that have rows for each camera and region, and how a row joins one that has the new name already."""
_KEY = "names"
_DIRECTIONS = "left", "right"


@dataclass(frozen=True)
class Renaming:
    """What one camera and its regions were called before. It is the same camera if it has the same source."""

    old_name: str
    name: str
    regions: Mapping[str, str]
    """From old names to new ones. A region is the same if it has the same points."""
    sides: Mapping[str, tuple[Sequence[str], Sequence[str]]]
    """A line's old sides and its new ones, by its new name."""

    @property
    def is_empty(self) -> bool:
        return self.old_name == self.name and not self.regions and not self.sides

    def move_history(self, database: Database) -> None:
        if not self.is_empty:
            database.change(partial(_move_history, self))
        if self.old_name != self.name:
            database.set_state(f"scene:{self.name}", database.state(f"scene:{self.old_name}", "null"))
            database.set_state(f"scene:{self.old_name}", "null")


def find_renamings(cameras: Sequence[Config], database: Database) -> dict[str, Renaming]:
    """Compare cameras with those of the last `remember_names`, which may have been in an earlier run."""
    before, now = json.loads(database.state(_KEY, "{}")), _described(cameras)
    old_names = _old_names(before, now, "source")
    renamings = {}
    for name, camera in now.items():
        old_name = old_names.get(name, name)
        old_regions, regions = before.get(old_name, {}).get("regions", {}), camera["regions"]
        old_region_names = _old_names(old_regions, regions, "points")
        sides = {}
        for region_name, region in regions.items():
            old = old_regions.get(old_region_names.get(region_name, region_name), region)
            if old["points"] == region["points"] and old["sides"] != region["sides"]:
                sides[region_name] = old["sides"], region["sides"]
        renamings[name] = Renaming(old_name, name, {old: new for new, old in old_region_names.items()}, sides)
    return renamings


def remember_names(cameras: Sequence[Config], database: Database) -> None:
    database.set_state(_KEY, json.dumps(_described(cameras)))


def _described(cameras: Sequence[Config]) -> dict[str, Any]:
    return {
        str(camera.name): {
            "source": hashlib.sha256(ascii(source_name(camera.source)).encode()).hexdigest(),
            "regions": {region.name: _described_region(region) for region in camera.named_regions()},
        }
        for camera in cameras
    }


def _described_region(region: Region) -> dict[str, Any]:
    return {"points": [[round(x, 1), round(y, 1)] for x, y in region.points], "sides": list(sides_of(region))}


def _old_names(before: Mapping[str, Any], now: Mapping[str, Any], key: str) -> dict[str, str]:
    """Pair each name that is new with one that is gone and has the same value under `key`."""
    gone = [name for name in before if name not in now]
    old_names = {}
    for name in now:
        alike = [old for old in gone if name not in before and before[old][key] == now[name][key]]
        if alike:
            old_names[name] = alike[0]
            gone.remove(alike[0])
    return old_names


def _move_history(renaming: Renaming, connection: sqlite3.Connection) -> None:
    camera = renaming.name
    if camera != renaming.old_name:
        connection.execute("UPDATE events SET camera = ? WHERE camera = ?", (camera, renaming.old_name))
    for old, new in renaming.regions.items():
        connection.execute("UPDATE events SET name = ? WHERE camera = ? AND name = ?", (new, camera, old))
    for region, (_, sides) in renaming.sides.items():
        for direction, side in zip(_DIRECTIONS, sides, strict=True):
            statement = "UPDATE events SET side = ? WHERE camera = ? AND name = ? AND direction = ?"
            connection.execute(statement, (None if tuple(sides) == _DIRECTIONS else side, camera, region, direction))
    for table in TOTALS:
        _move_totals(renaming, connection, table)


def _move_totals(renaming: Renaming, connection: sqlite3.Connection, table: str) -> None:
    """Take the camera's rows out and put them back under their new names, so that two sides can also be swapped."""
    described = connection.execute("SELECT name, pk FROM pragma_table_info(?)", (table,)).fetchall()
    columns, keys = [name for name, _ in described], [name for name, is_key in described if is_key]
    found = connection.execute(f"SELECT * FROM {table} WHERE camera = ?", (renaming.old_name,))
    rows = [dict(zip(columns, row, strict=True)) for row in found]
    for row in rows:
        row["camera"], row["region"] = renaming.name, renaming.regions.get(row["region"], row["region"])
        old_sides, new_sides = renaming.sides.get(row["region"], ((), ()))
        if row.get("side") in old_sides:
            row["side"] = new_sides[old_sides.index(row["side"])]
    connection.execute(f"DELETE FROM {table} WHERE camera = ?", (renaming.old_name,))
    values = ", ".join(f":{column}" for column in columns)
    statement = f"INSERT INTO {table} VALUES ({values}) ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {TOTALS[table]}"
    connection.executemany(statement, rows)
