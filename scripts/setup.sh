# Sourced by scripts/run and scripts/test. It talks only on stderr, and does nothing when all is in place.

# find_python MINOR: prints $PYTHON, or else the first Python on PATH, if it is from 3.11 to 3.MINOR.
find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        "${PYTHON:-$name}" -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $1))" 2>/dev/null &&
            command -v "${PYTHON:-$name}" && return
    done
    return 1
}

# prepare_venv EXTRAS: creates $root/.venv and installs the project, at the versions in constraints.txt.
prepare_venv() {
    venv=$root/.venv
    stamp=$venv/installed$1
    wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum; echo "$root")
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing yoloscope into .venv; this takes a minute or two, once." >&2
    if ! "$venv/bin/python" -c '' 2>/dev/null; then
        # A Python past 3.14 is the last resort: lap has no wheel for it, and must be compiled.
        python=$(find_python 14 || find_python 99) ||
            { echo "yoloscope needs Python 3.11 or newer. Install it, or set PYTHON." >&2; exit 1; }
        if command -v uv >/dev/null; then
            uv venv --quiet --clear --python "$python" "$venv" >&2
        else
            "$python" -m venv --clear "$venv" >&2 || { rm -rf "$venv"; exit 1; }
        fi
    fi
    (
        cd "$root"
        if command -v uv >/dev/null; then
            uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable ".$1"
        else
            .venv/bin/python -m pip --version >/dev/null 2>&1 || .venv/bin/python -m ensurepip
            .venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".$1"
        fi
    ) >&2
    "$venv/bin/python" -m compileall -q "$root/app" >&2 || true
    echo "$wanted" >"$stamp"
}

# prepare_packages WHY NAME...: installs the missing Debian packages where that needs no password, else names them.
prepare_packages() {
    command -v dpkg-query >/dev/null || return 0
    why=$1 missing=
    shift
    for package; do
        # Newer Debian and Ubuntu have some of them under a name that ends in t64.
        case $(dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null) in
            *'ok installed'*) ;;
            *) missing="$missing $package" ;;
        esac
    done
    [ -n "$missing" ] || return 0
    if [ "$(id -u)" = 0 ]; then as_root=; elif sudo -n true 2>/dev/null; then as_root="sudo -n"; else as_root=false; fi
    [ "$as_root" = false ] || echo "Installing system packages for $why:$missing" >&2
    # shellcheck disable=SC2086
    { $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $missing >/dev/null; } >&2 ||
        echo "For $why, run: sudo apt-get install$missing" >&2
}

prepare_qt() {
    # shellcheck disable=SC2046
    prepare_packages "the window" $(cat "$root/assets/qt-packages.txt")
}
