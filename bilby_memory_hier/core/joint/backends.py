"""Where the joint likelihood runs. This is quick to import."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..errors import InputError

BACKENDS = ("numpy", "jax", "jax-gpu", "cupy")


def use_double_precision() -> None:
    """Turn on JAX's 64-bit floats, if it is installed, as gwpopulation's jax backend does."""
    if find_spec("jax"):
        import_module("jax").config.update("jax_enable_x64", True)


def require(package: str, extra: str, purpose: str) -> None:
    if not find_spec(package):
        raise InputError(
            f"{purpose} needs {package}, which is not installed. "
            f'In the source folder of bilby_memory_hier, run: pip install ".[{extra}]"'
        )


def jax_has_gpu() -> bool:
    return import_module("jax").default_backend() != "cpu"


def array_library(backend: str) -> Any:
    """The array namespace that a backend names, or None for the compiled CPU kernel."""
    if backend not in BACKENDS:
        raise InputError(f"Unknown backend {backend!r}. Choose from {', '.join(BACKENDS)}.")
    if backend == "numpy":
        return None
    if backend == "cupy":
        require("cupy", "cupy", "The cupy backend runs on an NVIDIA GPU, and")
        cupy = import_module("cupy")
        try:
            cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise InputError(f"CuPy finds no GPU ({error}). Use the numpy backend.") from error
        return import_module("array_api_compat.cupy")
    require("jax", "jax", f"The {backend} backend")
    use_double_precision()
    if backend == "jax-gpu" and not jax_has_gpu():
        raise InputError(
            "JAX finds no GPU. Install its CUDA build on a machine that has one, "
            "or use the numpy backend."
        )
    return import_module("jax.numpy")
