#!/usr/bin/env bash
# Install vecinos in a Windows Python under Wine, and run .ci/check_windows.py with it.
# It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$PWD/.venv-wine

# NumPy calls complex functions that Wine's C library lacks, so Python's own copy is loaded.
export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"

# Python cannot use Wine's standard streams unless they are pipes or a terminal.
windows_python() { : | wine "$folder/python/python.exe" "$@" 2>&1 | cat; }

if [ ! -e "$folder/ready" ]; then
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder/python" --platform win-64 \
        --channel conda-forge python=3.11  # Later ones ask WMI what Wine 8 cannot answer.
    wine winecfg -v win10
    # Libraries written in Rust draw random bytes from a function that Wine 8 has under another name.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$folder/random.def"
    x86_64-w64-mingw32-ld --shared --entry 0 "$folder/random.def" \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    windows_python -m ensurepip
    touch "$folder/ready"
fi

windows_python -m pip install --quiet --no-compile --no-warn-script-location .
windows_python .ci/check_windows.py
