"""What `serve --setup` does before the page takes over: it makes the file, and says how to get in."""

import ipaddress
import os
import socket
from pathlib import Path

import psutil
import tomlkit

from yoloscope.config import Config
from yoloscope.config_file import VERSION, parse_toml
from yoloscope.config_writer import write_options
from yoloscope.errors import InputError
from yoloscope.service.config import CommandLine, ServiceFile, is_loopback
from yoloscope.service.setup.draft import with_cameras_table
from yoloscope.service.state import ServiceState
from yoloscope.system.documents import read_text
from yoloscope.system.folders import prove_writable, save_text

_HEADING = "The set-up of `yoloscope serve`. Edit it here or in the page: both apply at once."


def file_to_set_up(path: Path, command_line: CommandLine) -> ServiceFile:
    """Make the config file if there is none. It takes over the command line, so that the page can change that too."""
    old_text = read_text(path) if path.exists() else ""
    if old_text.strip():
        parse_toml(old_text, path)
        file, text = ServiceFile(path, command_line, is_setup=True), with_cameras_table(old_text)
    else:
        file, text = ServiceFile(path, CommandLine({}), is_setup=True), _first_text(path, command_line)
        file.parse(text, {})
    try:
        if text != old_text:
            save_text(path, text)
        prove_writable(path.resolve().parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from None
    return file


def _first_text(path: Path, command_line: CommandLine) -> str:
    config = Config.parse(**command_line.options)
    if config.model and os.path.lexists(config.model):
        config = config.but(model=str(Path(config.model).absolute()))
    document = tomlkit.document().add(tomlkit.comment(_HEADING)).add("version", tomlkit.item(VERSION))
    write_options(document, config, Config(), Config(), path)
    document.update(command_line.laid_over({"web": {"listen": "127.0.0.1:8080"}}))
    return with_cameras_table(tomlkit.dumps(document))


def directions(state: ServiceState) -> str:
    """Say where the set-up page is, how a phone gets there, and what lets its user in."""
    web, port = state.config.web, state.server.port
    if web.url or not is_loopback(web.host):
        urls = [web.url] if web.url else [f"http://{host}:{port}" for host in _hosts_for_others(web.host)]
        text = f"On a phone in the same network, open {' or '.join(f'{url}/setup' for url in urls)}"
    else:
        text = (
            f"Open {state.server.url}/setup on this machine. No other can reach it: for a phone, stop this, and start "
            f"it again with --listen 0.0.0.0:{port}"
        )
    if state.setup_code is None:
        return f"{text}\nSign in with any user name and the box's password."
    return f"{text}\nChoose the password there, with this one-use code: {state.setup_code}"


def _hosts_for_others(host: str) -> list[str]:
    """Give the addresses at which a server that listens on `host` is found. A phone seldom knows the box's name."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    found = [each for interface in psutil.net_if_addrs().values() for each in interface]
    addresses = [ipaddress.ip_address(each.address) for each in found if each.family == socket.AF_INET]
    usable = [str(address) for address in addresses if not (address.is_loopback or address.is_link_local)]
    return [*usable, f"{socket.gethostname().partition('.')[0]}.local"]
