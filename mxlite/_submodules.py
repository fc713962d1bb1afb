"""Submodules that load on first use, under mxlite's name or MXNet's."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .base import MXNetError

MXNET_VERSION = "1.9.1"


def load_submodule(package: str, name: str) -> ModuleType:
    """For a package's `__getattr__`."""
    path = f"{package}.{name}"
    if not name.isidentifier() or find_spec(path) is None:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return import_module(path)


def list_submodules(package_path: Iterable[str]) -> list[str]:
    from pkgutil import iter_modules

    names = [module.name for module in iter_modules(package_path)]
    return [name for name in names if not name.startswith(("_", "libmxlite"))]


class _Mxnet(ModuleType):
    """The module `mxnet`: mxlite with another version."""

    __version__ = MXNET_VERSION

    def __getattr__(self, name: str) -> Any:
        value = getattr(sys.modules["mxlite"], name)
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return dir(sys.modules["mxlite"])

    @property
    def __all__(self) -> list[str]:
        """Without `np`, which would replace a program's NumPy with a stand-in."""
        return [name for name in dir(self) if name[0] != "_" and name not in ("np", "Any")]


class _Finder:
    """Makes `mxnet.x.y` import as the very module `mxlite.x.y`."""

    @staticmethod
    def _real_name(name: str) -> str:
        return "mxlite" + name.removeprefix("mxnet")

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not name.startswith("mxnet."):
            return None
        real = self._real_name(name)
        if real not in sys.modules and find_spec(real) is None:
            return None
        loader: Any = self
        return ModuleSpec(name, loader)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import gives whatever is in sys.modules afterwards. All modules are entered, since
        # importing one later would put it over a function of the same name in its package.
        import_module(self._real_name(module.__name__))
        loaded = {name: x for name, x in sys.modules.copy().items() if name.startswith("mxlite.")}
        sys.modules.update({"mxnet" + name.removeprefix("mxlite"): x for name, x in loaded.items()})


def install_as_mxnet() -> None:
    """Make `import mxnet`, and the imports of its submodules, give mxlite in this process.

    `mxnet.__version__` is then "1.9.1". It raises if MXNet itself has been imported.
    """
    if isinstance(sys.modules.get("mxnet"), _Mxnet):
        return
    if "mxnet" in sys.modules:
        raise MXNetError("MXNet has been imported already; call install_as_mxnet() before that")
    mxlite = sys.modules["mxlite"]
    mxnet = _Mxnet("mxnet", mxlite.__doc__)
    mxnet.__path__, mxnet.__package__, mxnet.__file__ = [], "mxnet", mxlite.__file__
    mxnet.__spec__ = ModuleSpec("mxnet", None, origin=mxlite.__file__, is_package=True)
    vars(mxnet).update({name: x for name, x in vars(mxlite).items() if not name.startswith("_")})
    sys.meta_path.insert(0, _Finder())
    sys.modules["mxnet"] = mxnet
