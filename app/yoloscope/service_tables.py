"""The keys and tables of a config file that are for `serve`. Every command checks them, so they need no extra."""

from typing import Annotated, Literal

import msgspec

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=80)]

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=604_800)]


class _TomlTable(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Clips(_TomlTable, frozen=True):
    enabled: bool = True
    before: Annotated[float, msgspec.Meta(ge=0, le=60)] = 5
    after: Annotated[float, msgspec.Meta(ge=0, le=600)] = 10
    keep_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] = 14
    max_gb: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 20


class WebTable(_TomlTable, frozen=True):
    listen: str | int = "127.0.0.1:8080"
    password: str | None = None
    url: str | None = None
    hosts: tuple[str, ...] = ()
    new_camera_blur: tuple[str | int, ...] = ()


class MqttTable(_TomlTable, frozen=True):
    url: str
    name: _Name | None = None
    username: str | None = None
    password: str | None = None
    ca: str | None = None
    discovery: bool | _Name = True


class AlertTable(_TomlTable, frozen=True, kw_only=True):
    name: _Name
    camera: str | None = None
    region: str | None = None
    when: Literal["lost"] | None = None
    classes: str | tuple[str | int, ...] | None = None
    more_than: Annotated[int, msgspec.Meta(ge=0, le=10_000)] | None = None
    seconds: _Seconds = 0
    cooldown: _Seconds = 0
    side: str | None = None
    between: str | None = None
    webhook: str | None = None
    notify: str | Annotated[tuple[str, ...], msgspec.Meta(max_length=20)] = ()


class ServiceTables(_TomlTable, frozen=True):
    data: Annotated[str, msgspec.Meta(min_length=1)] = "data"
    alerts: tuple[AlertTable, ...] = ()
    clips: Clips = Clips()
    web: WebTable = WebTable()
    mqtt: MqttTable | None = None
