"""`logreg examples`: the shipped configs, copied to where they can be edited."""

from pathlib import Path

from logreg.errors import ConfigError

PACKAGE = Path(__file__).parent.parent
HOMES = (PACKAGE / "configs", PACKAGE.parent / "configs")
"""In a wheel, and in a checkout."""


def copy_examples(folder: Path) -> list[Path]:
    """Nothing is written if a file of the same name would be lost."""
    home = next(home for home in HOMES if home.is_dir())
    sources = sorted([*home.glob("*.yaml"), *home.glob("*.py")])
    contents = {folder / source.name: source.read_bytes() for source in sources}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise ConfigError(f"{path} exists, and is not the example. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            if not path.exists():
                path.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}. Name another folder.") from None
    return list(contents)
