"""Compiling and linking the extension."""

import platform
import sys
import tempfile
from pathlib import Path

import llvmlite.binding as llvm

from ..functions import ROW_KERNELS
from .callbacks import callback
from .entry import entry_points
from .linker import link
from .names import DESCRIBE, INIT
from .table import TABLE, VERSION


def _machine_code(portable: bool) -> bytes:
    callbacks = {kernel: callback(kernel) for kernel in ROW_KERNELS}
    first, *others = (llvm.parse_assembly(each.inspect_llvm()) for each in callbacks.values())
    entries = llvm.parse_assembly(entry_points({kernel: each.native_name for kernel, each in callbacks.items()}))
    entries.triple, entries.data_layout = first.triple, first.data_layout
    for module in (*others, entries):
        first.link_in(module)
    # All that only Python would call is then dropped, and with it every reference to Python.
    for symbol in (*first.functions, *first.global_variables):
        if (
            not symbol.is_declaration
            and symbol.name not in (INIT, DESCRIBE, TABLE)
            and not symbol.name.startswith("llvm.")
        ):
            symbol.linkage = "internal"
    baseline = "x86-64-v2" if _architecture() == "amd64" else "generic"
    cpu, features = (baseline, "") if portable else (llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine(cpu=cpu, features=features, reloc="pic", codemodel="default", opt=3)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(first, passes)
    return machine.emit_object(first)


def _architecture() -> str:
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine().lower())


def _footer() -> bytes:
    """Eight fields of 32 bytes, last first, and then room for a signature."""
    system = {"darwin": "osx"}.get(sys.platform, sys.platform)
    fields = ["4", f"{system}_{_architecture()}", VERSION, "", "C_STRUCT", "", "", ""]
    return b"".join(field.encode().ljust(32, b"\0") for field in reversed(fields)) + bytes(256)


def build(target: Path, linker: list[str], portable: bool) -> None:
    """The file appears whole or not at all. A portable one runs on any processor of this architecture."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".regionsql-", dir=target.parent) as folder:
        code, draft = Path(folder, "kernels.o"), Path(folder, target.name)
        code.write_bytes(_machine_code(portable))
        link(linker, code, draft)
        with draft.open("ab") as file:
            file.write(_footer())
        draft.replace(target)
