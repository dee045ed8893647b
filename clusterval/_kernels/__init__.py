"""The compiled kernels. Their sources are in src/."""

from importlib.util import find_spec

if find_spec(f"{__name__}.jobs") is None:
    raise ImportError(
        f"clusterval found no compiled kernels in {__path__[0]}. If that is a source checkout, "
        "it hides the installed package: start Python in another folder, or run `make install` "
        "in the checkout and use .venv/bin/python."
    )
