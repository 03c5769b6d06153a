"""All that the page can change. Each edit has fixed fields, so that no other key of the config file can be reached."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec

from yoloscope.config import Config
from yoloscope.config_variables import escaped
from yoloscope.errors import InputError
from yoloscope.model.options import MergedClasses
from yoloscope.options import GEOMETRY_KEYS
from yoloscope.pictures import Size
from yoloscope.regions import AnchorPoint, IgnoredArea, Line, Point, Region, Zone, check_region, is_name, region_text
from yoloscope.service.cameras import Camera
from yoloscope.service.setup import addresses
from yoloscope.service.setup.draft import Conflict, Draft, set_key, set_list
from yoloscope.service.state import ServiceState
from yoloscope.service_tables import AlertTable
from yoloscope.sinks.records.counts import sides_of

_SHORTEST_PASSWORD = 8

ShapeKind = Literal["line", "zone", "ignore"]
_Place = Annotated[int, msgspec.Meta(ge=0)]
_Text = Annotated[str, msgspec.Meta(max_length=2000)]


class _Edit(msgspec.Struct, tag=True, forbid_unknown_fields=True):
    def make(self, draft: Draft, state: ServiceState) -> None:
        """Change the draft, or refuse. The state has the set-up that the draft began as."""
        raise NotImplementedError


class ChoosePassword(_Edit):
    """It is no part of `Edit`: only the one-use code allows it."""

    password: _Text

    def make(self, draft: Draft, state: ServiceState) -> None:
        if state.setup_code is None:
            raise InputError("This box has its password already.", "Load the page again.")
        if len(self.password.strip()) < _SHORTEST_PASSWORD or not self.password.isprintable():
            raise InputError("That password is too short.", f"Use at least {_SHORTEST_PASSWORD} printable characters.")
        with draft.editing() as document:
            document.setdefault("web", {})["password"] = draft.hide(self.password, "web", "password")


class SaveCamera(_Edit):
    """Add a camera, or give one another address or login. No stored secret goes with a new address."""

    camera: str | None = None
    """None adds one under `name`."""
    name: str = ""
    address: _Text = ""
    """Empty keeps the camera's own."""
    user: _Text = ""
    password: _Text = ""

    def source(self, state: ServiceState) -> str:
        if self.camera is None or self.address.strip():
            return addresses.camera_address(self.address, self.user, self.password)
        return addresses.with_login(camera_named(state, self.camera).pipeline.config.source, self.user, self.password)

    def make(self, draft: Draft, state: ServiceState) -> None:
        source = self.source(state)
        if self.camera is None:
            name, config = _free_name(self.name, state), _shared(state)
        else:
            name, config = self.camera, camera_named(state, self.camera).pipeline.config
        if source == config.source:
            return
        written, blurred = draft.hide_in_address(source, name), _blurred_anywhere(state)
        if self.camera is None:
            draft.add_camera(name, written)
        with draft.editing() as document:
            table, clips_from = document["cameras"][name], state.config.clips_from.get(name)
            table["source"] = written
            if not addresses.differ_only_in_login(source, config.source):
                set_key(table, "clips_from", None)  # Its clips would show the old camera.
                if set(blurred) - set(config.blur or ()):  # It may be a blurred camera, and nothing can tell.
                    table["blur"] = escaped(blurred)
            elif clips_from:
                followed = addresses.following_login(clips_from, config.source, source)
                if followed != clips_from:
                    set_key(table, "clips_from", draft.hide_in_address(followed, name))


class RenameCamera(_Edit):
    camera: str
    name: str

    def make(self, draft: Draft, state: ServiceState) -> None:
        camera_named(state, self.camera)
        name = _free_name(self.name, state)
        draft.rename_camera(self.camera, name)
        with draft.editing() as document:
            for place, alert in enumerate(state.config.alert_tables):
                if alert.camera == self.camera:
                    document["alerts"][place]["camera"] = escaped(name)


class RemoveCamera(_Edit):
    camera: str

    def make(self, draft: Draft, state: ServiceState) -> None:
        camera = camera_named(state, self.camera)
        others = [each for each in state.config.cameras if each.name != self.camera]
        _check_alerts_remain(state, {str(each.name): _region_names(each.named_regions()) for each in others})
        draft.remove("cameras", self.camera)
        if camera.pipeline.config.blur not in (None, _shared(state).blur):  # Or adding it again would lay it bare.
            with draft.editing() as document:
                set_key(document.setdefault("web", {}), "new_camera_blur", escaped(_blurred_anywhere(state)))


class ChooseObjects(_Edit):
    """What a camera counts, and by which point. Neither changes what is blurred."""

    camera: str
    classes: list[str]
    """Empty is all."""
    anchor_point: AnchorPoint

    def make(self, draft: Draft, state: ServiceState) -> None:
        camera = camera_named(state, self.camera)
        addresses.check_words(*self.classes)
        classes = self.classes
        if not classes and _shared(state).classes:  # TOML has no null with which to undo those at the top.
            classes = list(camera.class_names().values())
        with draft.editing() as document:
            table = document["cameras"][self.camera]
            if set(self.classes) != set(camera.chosen_classes()):
                _refuse_overridden(state, "classes")
                set_key(table, "classes", escaped(classes) or None)
            if self.anchor_point != (camera.pipeline.config.anchor_point or "center"):
                _refuse_overridden(state, "anchor_point")
                set_key(table, "anchor_point", self.anchor_point)


class SaveShape(_Edit, kw_only=True):
    camera: str
    kind: ShapeKind
    place: _Place | None = None
    """Among the camera's shapes of that kind. None adds one."""
    name: str = ""
    sides: tuple[str, str] | None = None
    points: tuple[Point, ...]
    size: Size
    """The picture that the points are on."""

    def make(self, draft: Draft, state: ServiceState) -> None:
        camera = camera_named(state, self.camera)
        if self.size != drawing_size(camera):
            raise Conflict
        shape = self._shape()
        check_region(shape, self.size)
        shapes = list(getattr(camera.pipeline.config, self.kind))
        if self.place is None:
            shapes.append(shape)
        else:
            old = _at(shapes, self.place)
            shapes[self.place] = shape
            if not isinstance(shape, IgnoredArea):
                _follow_in_alerts(draft, state, self.camera, old, shape)
        _write_shapes(draft, state, self.camera, self.kind, shapes)
        if self.size != next(each.size for each in state.config.cameras if each.name == self.camera):
            with draft.editing() as document:
                document["cameras"][self.camera]["size"] = list(self.size)

    def _shape(self) -> Line | Zone | IgnoredArea:
        addresses.check_words(self.name, *(self.sides or ()))
        if self.kind == "line":
            sides = self.sides and (self.sides[0].strip(), self.sides[1].strip())
            return Line(self.name.strip(), self.points, sides)
        return Zone(self.name.strip(), self.points) if self.kind == "zone" else IgnoredArea(self.points)


class RemoveShape(_Edit):
    camera: str
    kind: ShapeKind
    place: _Place

    def make(self, draft: Draft, state: ServiceState) -> None:
        shapes = list(getattr(camera_named(state, self.camera).pipeline.config, self.kind))
        removed = _at(shapes, self.place)
        if not isinstance(removed, IgnoredArea):
            remaining = {name: _region_names(camera.log.regions) for name, camera in state.cameras.items()}
            remaining[self.camera].discard(removed.name)
            _check_alerts_remain(state, remaining)
        del shapes[self.place]
        _write_shapes(draft, state, self.camera, self.kind, shapes)


class SaveAlert(_Edit, kw_only=True):
    place: _Place | None = None
    """Among the alerts. None adds one."""
    rule: AlertTable
    """Its `webhook` and `notify` hold only the addresses that are new."""
    keeps_webhook: bool = False
    kept_notify: frozenset[_Place] = frozenset()
    """The places of the alert's present addresses that stay. The page has never seen them."""

    def make(self, draft: Draft, state: ServiceState) -> None:
        if not is_name(self.rule.name):
            raise InputError("That cannot be an alert's name.", "Use 1 to 80 characters on one line.")
        old = AlertTable(name="") if self.place is None else _at(state.config.alert_tables, self.place)
        with draft.editing() as document:
            table = {} if self.place is None else document["alerts"][self.place]
            self._write_conditions(table, old)
            self._write_addresses(table, draft)
            if self.place is None:
                _add_alert(document, table)

    def _write_conditions(self, table: Any, old: AlertTable) -> None:
        for field in msgspec.structs.fields(AlertTable):
            value = getattr(self.rule, field.name)
            if field.name in ("webhook", "notify") or value == getattr(old, field.name):
                continue
            addresses.check_words(*map(str, value if isinstance(value, tuple) else [value]))
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            written = escaped(list(value) if isinstance(value, tuple) else value)
            set_key(table, field.name, None if value == field.default else written)

    def _write_addresses(self, table: Any, draft: Draft) -> None:
        """All of such an address may be a secret, as ntfy's topic is."""
        rule = self.rule
        if rule.webhook:
            table["webhook"] = draft.hide(addresses.webhook_address(rule.webhook), rule.name, "webhook")
        elif not self.keeps_webhook:
            table.pop("webhook", None)
        present = as_list(table.get("notify", []))
        kept = [address for place, address in enumerate(present) if place in self.kept_notify]
        added = [draft.hide(addresses.notify_address(each), rule.name, "notify") for each in as_list(rule.notify)]
        if kept + added != present:
            set_key(table, "notify", kept + added or None)


class RemoveAlert(_Edit):
    place: _Place

    def make(self, draft: Draft, state: ServiceState) -> None:
        _at(state.config.alert_tables, self.place)
        draft.remove("alerts", self.place)


Edit = SaveCamera | RenameCamera | RemoveCamera | ChooseObjects | SaveShape | RemoveShape | SaveAlert | RemoveAlert


def camera_named(state: ServiceState, name: str) -> Camera:
    camera = state.cameras.get(name)
    if camera is None:
        raise InputError("There is no such camera.", "It may have been renamed or removed.")
    return camera


def drawing_size(camera: Camera) -> Size | None:
    """Give the picture that a camera's shapes are drawn on. It is unknown until a new camera has given one."""
    config, own_size = camera.pipeline.config, camera.source.size if camera.source else None
    has_geometry = any(getattr(config, key) for key in GEOMETRY_KEYS)
    return (config.size or own_size) if has_geometry else (own_size or config.size)


def as_list(value: str | Sequence[str]) -> list[str]:
    return [str(value)] if isinstance(value, str) else [str(each) for each in value]


def _at(items: Sequence[Any], place: int) -> Any:
    if place >= len(items):
        raise Conflict
    return items[place]


def _shared(state: ServiceState) -> Config:
    assert state.config.file
    return state.config.file.shared


def _free_name(typed: str, state: ServiceState) -> str:
    name = typed.strip()
    addresses.check_words(name)
    if not is_name(name):
        raise InputError("That cannot be a camera's name.", "Use 1 to 80 characters on one line.")
    if name in state.cameras:
        raise InputError(f'There is a camera named "{name}" already.', "Choose another name.")
    return name


def _refuse_overridden(state: ServiceState, key: str) -> None:
    assert state.config.file
    if key in state.config.file.overridden:
        remedy = "Start the box without that option."
        raise InputError(f"`{key}` is given on the box's command line, which wins over the page.", remedy)


def _blurred_anywhere(state: ServiceState) -> list[str | int]:
    """List the classes that any camera blurs, or blurred when the page removed it, by the names of its model."""
    blurred: list[str | int] = [*(_shared(state).blur or ()), *state.config.web.new_camera_blur]
    for camera in state.cameras.values():
        config, detector = camera.pipeline.config, camera.pipeline.detector
        assert detector
        labels = detector.model.labels
        ids = MergedClasses.of(config.merge, labels).model_ids(config.look(labels).blur)
        blurred += [labels[class_id] if labels else class_id for class_id in sorted(ids)]
    return list(dict.fromkeys(blurred))


def _write_shapes(draft: Draft, state: ServiceState, camera: str, kind: ShapeKind, shapes: Sequence[Any]) -> None:
    _refuse_overridden(state, kind)
    old = getattr(state.cameras[camera].pipeline.config, kind)
    with draft.editing() as document:
        set_list(document["cameras"][camera], kind, list(map(region_text, old)), list(map(region_text, shapes)))


def _region_names(regions: Iterable[Region]) -> set[str]:
    return {region.name for region in regions}


def _check_alerts_remain(state: ServiceState, remaining: dict[str, set[str]]) -> None:
    """Refuse to leave an alert with nothing to watch. `remaining` has each camera's lines and zones afterwards."""
    for alert in state.config.alert_tables:
        watched = [regions for name, regions in remaining.items() if alert.camera in (None, name)]
        if not any(alert.region is None or alert.region in regions for regions in watched):
            raise InputError(f'The alert "{alert.name}" needs it.', "Change or remove that alert first.")


def _follow_in_alerts(draft: Draft, state: ServiceState, camera: str, old: Region, new: Region) -> None:
    """Give a region's alerts its new names. An alert that other cameras share stays, and this one gets a copy."""
    new_sides = dict(zip(sides_of(old), sides_of(new), strict=True))
    is_shared = any(
        old.name in _region_names(each.log.regions) for name, each in state.cameras.items() if name != camera
    )
    with draft.editing() as document:
        for place, alert in enumerate(state.config.alert_tables):
            if alert.region != old.name or alert.camera not in (None, camera):
                continue
            changes = {"region": new.name}
            # Where two sides are swapped, the drawing was wrong, and an alert for "in" is still for "in".
            if alert.side in new_sides and alert.side not in sides_of(new):
                changes["side"] = new_sides[alert.side]
            table = document["alerts"][place]
            if alert.camera is None and is_shared and new.name != old.name:
                _add_alert(document, table.unwrap() | escaped(changes | {"camera": camera}))
            else:
                table.update(escaped({key: value for key, value in changes.items() if value != getattr(alert, key)}))


def _add_alert(document: Any, table: dict[str, Any]) -> None:
    if "alerts" in document:
        document["alerts"].append(table)
    else:
        document["alerts"] = [table]
