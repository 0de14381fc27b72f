"""Where the joint likelihood runs. This is quick to import."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from array_api_compat import is_cupy_array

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


def gpu_library(backend: str) -> Any:
    """The array namespace on the GPU that a backend names, or None for the CPU."""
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
    jax = import_module("jax")
    use_double_precision()
    if jax.default_backend() != "cpu":
        return jax.numpy
    if backend == "jax-gpu":
        raise InputError(
            "JAX finds no GPU. Install its CUDA build on a machine that has one, "
            "or use the numpy backend."
        )
    return None


def to_host(values: Any) -> Any:
    """Values that NumPy can read: CuPy's alone must be fetched by name."""
    return values.get() if is_cupy_array(values) else values
