"""The parts of a config file that only `serve` reads, checked."""

import ipaddress
import re
import socket
import ssl
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from yoloscope.config import Config
from yoloscope.config_file import ConfigFile, parse_config
from yoloscope.config_secrets import read_secrets
from yoloscope.config_variables import with_variables
from yoloscope.errors import InputError
from yoloscope.option_parsers import Classes
from yoloscope.options import RecordingOptions
from yoloscope.regions import Line, Region
from yoloscope.service.sinks.alerts import AlertRule
from yoloscope.service.sinks.mqtt import Broker
from yoloscope.service.sinks.notification import is_notify_address
from yoloscope.service_tables import AlertTable, Clips, MqttTable, ServiceTables, WebTable
from yoloscope.sinks.records.counts import sides_of
from yoloscope.sources.address import is_address
from yoloscope.sources.network.connection import SCHEMES
from yoloscope.system import schema
from yoloscope.system.documents import read_text
from yoloscope.system.folders import user_path

_REMEDY = "docs/serve-reference.md lists the keys."
_HOURS = re.compile(r"\s*([0-9]{1,2})[:.]([0-5][0-9])\s*[-–]\s*([0-9]{1,2})[:.]([0-5][0-9])\s*")


@dataclass(frozen=True)
class Web:
    host: str
    port: int
    password: str | None = field(default=None, repr=False)
    url: str | None = None
    """How others reach the page, if that is through a proxy."""
    hosts: tuple[str, ...] = ()
    new_camera_blur: Classes = ()
    """Blurred on each camera that the page adds, besides what other cameras blur."""


@dataclass(frozen=True)
class Alert:
    camera: str
    rule: AlertRule
    classes: str | Classes | None
    """They become the rule's labels once the model is known."""


@dataclass(frozen=True)
class ServiceConfig:
    cameras: tuple[Config, ...]
    data: Path
    box: str
    web: Web
    clips: Clips
    alerts: tuple[Alert, ...]
    broker: Broker | None
    clips_from: Mapping[str, str] = field(repr=False)
    """The addresses of second streams, by their cameras' names."""
    file: ConfigFile | None
    alert_tables: tuple[AlertTable, ...] = field(repr=False)
    """The alerts as the file lists them, with their variables filled in."""


@dataclass(frozen=True)
class CommandLine:
    """What `serve` was given besides its sources. It wins over a config file, also when that is read again."""

    options: Mapping[str, Any]
    listen: str | None = None
    data: Path | None = None

    def laid_over(self, tables: Mapping[str, Any]) -> dict[str, Any]:
        written = dict(tables)
        if self.data:
            written["data"] = str(user_path(self.data).absolute())
        if self.listen is not None:
            written["web"] = written.get("web", {}) | {"listen": self.listen}
        return written


@dataclass(frozen=True)
class ServiceFile:
    """A config file, and how this run reads it."""

    path: Path
    command_line: CommandLine
    is_setup: bool = False
    """Whether a one-use code guards the page for as long as the file has no password."""

    def read(self) -> ServiceConfig:
        return self.parse(read_text(self.path), read_secrets(self.path))

    def parse(self, text: str, secrets: Mapping[str, str]) -> ServiceConfig:
        file = parse_config(text, secrets, self.path, self.command_line.options, may_be_empty=True)
        return service_config(file.cameras, self.command_line.laid_over(file.service), file, has_code=self.is_setup)


def service_config(
    cameras: Sequence[Config], written: Mapping[str, Any], file: ConfigFile | None, *, has_code: bool = False
) -> ServiceConfig:
    """Check the keys and tables that are for `serve`. Without a `file`, they are from the command line."""
    folder, where = (file.path.absolute().parent, str(file.path)) if file else (Path(), "The command line")
    secrets = file.secrets if file else {}
    document = schema.convert(with_variables(written, where, secrets), ServiceTables, where, _REMEDY)
    cameras = [camera.but(skip_still=camera.skip_still is not False) for camera in cameras]
    if any(camera.frames for camera in cameras):
        raise InputError(f"{where}: `frames` would end the service.", "Leave it out, or use `yoloscope run`.")
    for key in RecordingOptions.declared():
        if any(key in camera.given() for camera in cameras):
            raise InputError(
                f"{where}: `{key}` is for recordings, and `serve` plays a video whole, as a camera.",
                "Leave it out, or use `yoloscope run` or `yoloscope scan`.",
            )
    alerts: list[Alert] = []
    names: Counter[str] = Counter()
    for alert in document.alerts:
        names[alert.name] += 1
        key = f'"{alert.name}"' if names[alert.name] == 1 else f'"{alert.name}" ({names[alert.name]})'
        alerts += _alerts(alert, key, cameras, f"{where}, alert {alert.name!r}")
    mqtt = document.mqtt
    return ServiceConfig(
        tuple(cameras),
        folder / user_path(document.data),
        (mqtt and mqtt.name) or socket.gethostname(),
        _web(document.web, where, has_code=has_code),
        document.clips,
        tuple(alerts),
        _broker(mqtt, folder, f"{where}, [mqtt]") if mqtt else None,
        {str(camera.name): _clips_from(camera, secrets, where) for camera in cameras if camera.clips_from},
        file,
        document.alerts,
    )


def with_fixed_keys(config: ServiceConfig, running: ServiceConfig) -> tuple[ServiceConfig, tuple[str, ...]]:
    """Give an edited config the address and the data folder that are in use, and name the keys that this undoes."""
    host, port = running.web.host, running.web.port
    if not config.web.password and running.web.password and not is_loopback(host):
        raise InputError(f"The box listens on {host}, and so needs a password.", "Put it back, or restart the box.")
    is_changed = {"listen": (config.web.host, config.web.port) != (host, port), "data": config.data != running.data}
    fixed = replace(config, data=running.data, web=replace(config.web, host=host, port=port))
    return fixed, tuple(key for key in is_changed if is_changed[key])


def _clips_from(camera: Config, secrets: Mapping[str, str], where: str) -> str:
    """Give the address of a camera's second stream. No message quotes it, since it may hold a secret."""
    where = f"{where}, camera {camera.name!r}"
    if camera.blur:
        raise InputError(
            f"{where} blurs, but `clips_from` is copied as it is, so its clips would show everyone.",
            "Leave out `clips_from`, or `blur`.",
        )
    address: str = with_variables(camera.clips_from, where, secrets, is_secret=True).strip()
    if not is_address(address) or address.partition("://")[0].lower() not in SCHEMES:
        raise InputError(f"{where}: `clips_from` is no stream's address.", "Write it as rtsp://camera.example/main")
    return address


def _address(text: str, schemes: Sequence[str], what: str, example: str) -> SplitResult:
    """The message does not quote it, since it may hold a secret."""
    try:
        parts = urlsplit(text.strip())
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and parts.hostname.encode("idna"):
            return parts
    except ValueError:
        pass
    raise InputError(f"{what} is not an address that begins with {' or '.join(schemes)}.", f"Write it as {example}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _web(web: WebTable, where: str, *, has_code: bool) -> Web:
    match = re.fullmatch(r"(?:(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]*)):)?([0-9]{1,5})", str(web.listen).strip().lower())
    if not match or int(match[3]) > 65535:
        raise InputError(f"{where}: `listen` is not a host and a port.", "Write it as 127.0.0.1:8080.")
    host = "0.0.0.0" if match[2] == "" else match[1] or match[2] or "127.0.0.1"
    if web.password is not None and not web.password.strip():
        raise InputError(f"{where}: the password of [web] is empty.", "Give one, or leave the key out.")
    if not (web.password or has_code or is_loopback(host)):
        raise InputError(
            f"{where}: listening on {host} would show the cameras to others, and there is no password.",
            'Add password = "${WEB_PASSWORD}" under [web] in a config file, choose one with --setup, '
            "or listen on 127.0.0.1.",
        )
    hosts, url = [name.strip().lower() for name in web.hosts], None
    if web.url is not None:
        parts = _address(web.url, ("http", "https"), f"{where}: the url of [web]", "https://shop.example")
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        hosts.append(parts.hostname or "")
    return Web(host, int(match[3]), web.password, url, tuple(hosts), web.new_camera_blur)


def _broker(mqtt: MqttTable, folder: Path, where: str) -> Broker:
    parts = _address(mqtt.url, ("mqtt", "mqtts"), f"{where}: the url", "mqtt://broker.example:1883")
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise InputError(f"{where}: the url goes on after its host.", "Put a password under the key `password`.")
    tls = None
    if parts.scheme == "mqtts":
        ca = folder / user_path(mqtt.ca) if mqtt.ca else None
        try:
            tls = ssl.create_default_context(cafile=ca)
            # From Python 3.13 it would refuse an authority with no key usage, which mosquitto's usual recipe makes.
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"{where}: cannot use {ca}: {cause}.", "Name a PEM file.") from None
    elif mqtt.ca:
        raise InputError(f"{where}: `ca` is given, but the url asks for no TLS.", "Begin it with mqtts://.")
    username = mqtt.username or unquote(parts.username or "") or None
    password = mqtt.password or unquote(parts.password or "") or None
    if password and not username:
        raise InputError(f"{where} has a password and no user.", 'Add username = "…".')
    prefix = "homeassistant" if mqtt.discovery is True else mqtt.discovery or None
    if prefix and not re.fullmatch(r"[\w-]+(/[\w-]+)*", prefix):
        raise InputError(f"{where}: `discovery` cannot begin a topic.", "Give true, false or Home Assistant's prefix.")
    port = parts.port or (8883 if tls else 1883)
    return Broker(parts.hostname or "", port, username, password, tls, prefix, (parts.scheme, mqtt.ca))


def _alerts(alert: AlertTable, key: str, cameras: Sequence[Config], where: str) -> list[Alert]:
    """Without a camera, one for each that has the region."""
    chosen = [camera for camera in cameras if alert.camera in (None, camera.name)]
    if not chosen:
        names = ", ".join(str(camera.name) for camera in cameras)
        raise InputError(f"{where}: there is no camera {alert.camera!r}.", f"Choose from: {names}.")
    if alert.when == "lost":
        _check_outage_alert(alert, where)
    else:
        chosen = _cameras_with_region(alert, chosen, where)
    webhook = None
    if alert.webhook is not None:
        example = "https://hooks.example/shop"
        webhook = _address(alert.webhook, ("http", "https"), f"{where}: the webhook", example).geturl()
    rule = AlertRule(
        name=alert.name,
        key=key,
        region=alert.region,
        more_than=alert.more_than,
        seconds=alert.seconds,
        cooldown=alert.cooldown,
        side=alert.side,
        between=None if alert.between is None else _hours(alert.between, where),
        webhook=webhook,
        notify=_notify_addresses(alert.notify, where),
    )
    return [Alert(str(camera.name), rule, alert.classes) for camera in chosen]


def _check_outage_alert(alert: AlertTable, where: str) -> None:
    for key in ("region", "classes", "more_than", "side"):
        if getattr(alert, key) is not None:
            raise InputError(f'{where}: `when = "lost"` is about a whole camera.', f"Leave `{key}` out.")


def _cameras_with_region(alert: AlertTable, cameras: Sequence[Config], where: str) -> list[Config]:
    if alert.region is None:
        raise InputError(f"{where} has no `region`.", 'Name a line or zone, or write when = "lost".')
    regions = [(camera, region) for camera in cameras for region in camera.named_regions()]
    named = [(camera, region) for camera, region in regions if region.name == alert.region]
    if not named:
        names = ", ".join(dict.fromkeys(region.name for _, region in regions))
        remedy = f"Choose from: {names}." if names else "Give the camera a line or zone first."
        raise InputError(f"{where}: there is no line or zone {alert.region!r}.", remedy)
    for _, region in named:
        _check_against(alert, region, where)
    return [camera for camera, _ in named]


def _check_against(alert: AlertTable, region: Region, where: str) -> None:
    if not isinstance(region, Line):
        if alert.side is not None:
            raise InputError(f"{where}: {region.name} is a zone, which has no sides.", "Leave `side` out.")
    elif alert.seconds or alert.more_than is not None:
        key = "seconds" if alert.seconds else "more_than"
        raise InputError(f"{where}: {region.name} is a line, and nobody stays in a line.", f"Leave `{key}` out.")
    elif alert.side not in (None, *sides_of(region)):
        sides = sides_of(region)
        raise InputError(f"{where}: {region.name} has no side {alert.side!r}.", f"Choose {' or '.join(sides)}.")


def _notify_addresses(given: str | Sequence[str], where: str) -> tuple[str, ...]:
    """Check the addresses of `notify`. No message quotes one, since all of it may be a secret."""
    addresses = [address.strip() for address in ([given] if isinstance(given, str) else given)]
    for number, address in enumerate(addresses, 1):
        if not is_notify_address(address):
            raise InputError(
                f"{where}: address {number} of `notify` is not one that Apprise can send to.",
                "Write it as ntfys://ntfy.example/TOPIC, or as docs/serve-reference.md shows for other services.",
            )
    return tuple(dict.fromkeys(addresses))


def _hours(text: str, where: str) -> tuple[int, int]:
    match = _HOURS.fullmatch(text)
    if match:
        start, end = 60 * int(match[1]) + int(match[2]), 60 * int(match[3]) + int(match[4])
        if start != end and start < 1440 and end <= 1440:
            return start, end
    raise InputError(f"{where}: `between` is not two different times of day.", 'Write it as "20:00-07:00".')
