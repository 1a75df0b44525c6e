"""The width of the vector registers of the processor that Numba compiles for."""

import platform

from numba.core import codegen, config

_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_features = {name[1:] for name in _listed.split(",") if name.startswith("+")}

REGISTER_BYTES = 64 if "avx512bw" in _features else 32 if "avx2" in _features else 16
IS_X86 = platform.machine().lower() in {"x86_64", "amd64"} and "sse2" in _features
