"""Users' own code, named in a config as `file.py:name`."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from logreg.errors import ConfigError, DataError, suggestion


def is_plugin(reference: str) -> bool:
    return ".py:" in reference


def file_of(reference: str) -> Path:
    return Path(reference.rpartition(":")[0])


def load_plugin(reference: str) -> Any:
    path, name = file_of(reference), reference.rpartition(":")[2]
    spec = importlib.util.spec_from_file_location(f"logreg_plugin_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with users_code(reference, ConfigError):
        spec.loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        offered = [key for key, value in vars(module).items() if callable(value)]
        raise ConfigError(
            f"{path} defines no function or class {name}. {suggestion(name, offered)}"
        )
    return getattr(module, name)


@contextmanager
def users_code(reference: str, error_type: type[Exception]) -> Iterator[None]:
    """Let the file import its neighbours, and report its exceptions by line."""
    path = file_of(reference)
    sys.path.append(str(path.parent))
    try:
        yield
    except ConfigError, DataError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        place = f"{path}{lines[-1] if lines else ''}"
        raise error_type(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
