"""Gives each object an id that lasts from frame to frame."""

import numpy as np
from numpy.typing import NDArray

from yoloscope.results import NO_TRACK, Detections, Floats, Ints, box_ious

P = dict(
    lost=3.0,
    acc=0.1,
    v0=1.5,
    rpos=0.08,
    rsize=0.15,
    qsize=0.01,
    qpos=0.002,
    gate=9.0,
    gate2=5.0,
    cls=3.0,
    sc=2.0,
    sure=0.6,
    hits=3,
    dup=0.6,
    tent=0.25,
    nu=4.0,
    rs=1.0,
    occ=1.0,
    tb=1.0,
    damp=0.0,
    high=0.25,
    rh=0.12,
)

_TRACK = np.dtype(
    [
        ("id", "i8"),
        ("class_id", "i8"),
        ("hits", "i8"),
        ("seen_at", "f8"),
        ("centre", "f4", 2),
        ("velocity", "f4", 2),
        ("log_size", "f4", 2),
        ("pp", "f4"),
        ("pv", "f4"),
        ("vv", "f4"),
        ("ss", "f4"),
    ]
)


class Tracker:
    def __init__(self) -> None:
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._time = 0.0

    def update(self, time: float, detections: Detections, conf: float) -> tuple[Ints, list[int]]:
        t = self._tracks
        dt, self._time = time - self._time, time
        dead = time - t["seen_at"] > np.where(t["id"] == NO_TRACK, max(P["tent"], dt * 1.01), P["lost"])
        ended = [i for i in t["id"][dead].tolist() if i != NO_TRACK]
        t = t[~dead]
        t["centre"] += t["velocity"] * dt
        q = P["acc"]
        t["pp"] += dt * (2 * t["pv"] + dt * t["vv"]) + q * dt**3 / 3 + P["qpos"] * dt
        t["pv"] += dt * t["vv"] + q * dt**2 / 2
        t["vv"] += q * dt
        t["ss"] += P["qsize"] * dt
        xyxy, scores = detections.xyxy, detections.scores
        centre = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        log_size = np.log(np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1))
        ids = np.full(len(scores), NO_TRACK, np.int64)
        scale2 = np.exp(t["log_size"].sum(1))
        S = t["pp"] + P["rpos"] ** 2
        d2 = ((t["centre"][:, None] - centre) ** 2).sum(2) / (scale2 * S)[:, None]
        s2 = (
            (t["log_size"][:, None] - log_size) ** 2
            / (t["ss"][:, None] + np.array([P["rsize"], P["rh"]]) ** 2)[:, None]
        ).sum(2)
        nu = P["nu"]
        cost = (nu + 2) / 2 * (np.log1p(d2 / nu) + np.log1p(s2 / nu)) + np.log(S / P["rpos"] ** 2)[:, None]
        cost += P["cls"] * (t["class_id"][:, None] != detections.class_ids) + P["sc"] * (1 - scores)
        cost += P["tb"] * (t["id"] == NO_TRACK)[:, None]
        high = scores >= conf
        rows, cols = _assign(np.where(high, cost, 99), P["gate"])
        cost[rows] = 99
        cost[:, cols] = 99
        cost[t["id"] == NO_TRACK] = 99
        rows2, cols2 = _assign(cost, P["gate2"])
        rows, cols = np.concatenate((rows, rows2)), np.concatenate((cols, cols2))
        m = t[rows]
        noise = 1 + P["rs"] * s2[rows, cols]
        S = m["pp"] + P["rpos"] ** 2 * noise
        k0, k1 = m["pp"] / S, m["pv"] / S
        e = centre[cols] - m["centre"]
        m["centre"] += k0[:, None] * e
        m["velocity"] += k1[:, None] * e
        m["vv"] -= k1 * m["pv"]
        m["pv"] *= 1 - k0
        m["pp"] *= 1 - k0
        k = m["ss"] / (m["ss"] + P["rh"] ** 2 * noise)
        m["log_size"] += k[:, None] * (log_size[cols] - m["log_size"])
        m["ss"] *= 1 - k
        m["seen_at"], m["class_id"] = time, detections.class_ids[cols]
        m["hits"] += 1
        t[rows] = m
        free = high.copy()
        free[cols] = False
        new = np.flatnonzero(free)
        if len(new):
            rivals = np.arange(len(scores)) < new[:, None]
            rivals[:, cols] = True
            overlap = (box_ious(xyxy[new], xyxy) * rivals).max(1)
            new = new[overlap < P["dup"]]
            n = np.zeros(len(new), _TRACK)
            n["id"], n["class_id"], n["hits"], n["seen_at"] = NO_TRACK, detections.class_ids[new], 1, time
            n["centre"], n["log_size"] = centre[new], log_size[new]
            n["pp"], n["vv"], n["ss"] = P["rpos"] ** 2, P["v0"] ** 2, P["rh"] ** 2
            rows, cols = np.concatenate((rows, len(t) + np.arange(len(new)))), np.concatenate((cols, new))
            t = np.concatenate((t, n))
        ready = rows[
            (t["id"][rows] == NO_TRACK)
            & ((t["hits"][rows] >= P["hits"]) | (self._next_id == 1) & (scores[cols] >= P["sure"]))
        ]
        t["id"][ready] = self._next_id + np.arange(len(ready))
        self._next_id += len(ready)
        ids[cols] = t["id"][rows]
        self._tracks = t
        return ids, ended


def _assign(cost: Floats, limit: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    import lap

    if not cost.size:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    _, x, _ = lap.lapjv(np.minimum(cost - limit, 0).astype(np.float64), extend_cost=True)
    rows = np.flatnonzero(x >= 0)
    rows = rows[cost[rows, x[rows]] < limit]
    return rows, x[rows].astype(np.intp)
