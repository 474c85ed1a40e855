"""NumPy's and SciPy's functions on duals, a file for each family. Importing one registers its handlers."""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
