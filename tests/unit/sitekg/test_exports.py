import dataclasses
import inspect
import sys
from typing import get_args, get_origin

import sitekg


def resolve_annotation(annotation, owner):
    """Evaluate a string annotation in the module of `owner`. Return None if it is import-guarded."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, vars(sys.modules[owner.__module__]))
    except NameError:
        return None


def collect_dataclasses(annotation, owner, visited):
    """Add to `visited` the dataclasses reachable through type arguments and public fields."""
    annotation = resolve_annotation(annotation, owner)
    origin = get_origin(annotation) or annotation
    if dataclasses.is_dataclass(origin) and origin not in visited:
        visited.add(origin)
        for field in dataclasses.fields(origin):
            if not field.name.startswith("_"):
                collect_dataclasses(field.type, origin, visited)
    for argument in get_args(annotation):
        collect_dataclasses(argument, owner, visited)


def test_dataclasses_returned_by_public_functions_are_exported():
    exports = [getattr(sitekg, name) for name in sitekg.__all__]
    returned_classes = set()
    for function in filter(inspect.isfunction, exports):
        collect_dataclasses(function.__annotations__["return"], function, returned_classes)
    assert {sitekg.Ranking, sitekg.Reason, sitekg.BenchmarkResult} <= returned_classes
    missing = [f"{cls.__module__}.{cls.__name__}" for cls in returned_classes if cls not in exports]
    assert not missing, f"Export {', '.join(sorted(missing))} in sitekg/__init__.pyi."
