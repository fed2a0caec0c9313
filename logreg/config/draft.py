"""Layers merged into one tree of raw settings that remembers where each came from."""

from typing import Any

from logreg.config.layers import Key, Layer
from logreg.errors import ConfigError


def key_of(dotted: str) -> Key:
    return tuple(int(part) if part.isdigit() else part for part in dotted.split("."))


class Draft:
    def __init__(self, layers: list[Layer], place: str) -> None:
        self.settings: dict[str, Any] = {}
        self._layers = layers
        self._place = place
        self._ranks: dict[Key, int] = {}
        for rank, layer in enumerate(layers):
            self._merge(self.settings, layer.settings, (), rank)

    def _merge(self, into: dict[str, Any], new: dict[str, Any], key: Key, rank: int) -> None:
        for name, value in new.items():
            self._ranks[*key, name] = rank
            if isinstance(value, dict):
                if not isinstance(into.get(name), dict):
                    into[name] = {}
                self._merge(into[name], value, (*key, name), rank)
            else:
                into[name] = value

    def rank(self, key: Key) -> int:
        """The position of the last layer that set this key, or -1."""
        return self._ranks.get(key, -1)

    def get(self, key: Key) -> Any:
        value: Any = self.settings
        for part in key:
            in_list = isinstance(value, list) and isinstance(part, int) and part < len(value)
            if not (in_list or (isinstance(value, dict) and part in value)):
                return None
            value = value[part]
        return value

    def put(self, key: Key, value: Any) -> None:
        if self.get(key[:-1]) is None:
            self.put(key[:-1], {})
        self.get(key[:-1])[key[-1]] = value

    def drop(self, key: Key) -> None:
        if isinstance(section := self.get(key[:-1]), dict):
            section.pop(key[-1], None)

    def error(self, key: Key, reason: str) -> ConfigError:
        """An error that starts with the file and line of the key, or of the nearest one above."""
        prefixes = [key[:length] for length in range(len(key), 0, -1)]
        place = self._place
        if rank := next((self.rank(k) + 1 for k in prefixes if k in self._ranks), 0):
            layer = self._layers[rank - 1]
            place = next((layer.places[k] for k in prefixes if k in layer.places), layer.place)
        return ConfigError(f"{place}: {'.'.join(map(str, key))} {reason}")
