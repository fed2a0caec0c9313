"""YAML and overrides in, a frozen and validated `Config` out."""

from logreg.config.loading import Overrides, Source, flat_settings, load_config, to_yaml
from logreg.config.schema import Config

__all__ = ["Config", "Overrides", "Source", "flat_settings", "load_config", "to_yaml"]
