"""Audit an LLM judge against human labels, agent by agent, and correct the gaps it reports.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a command
loads only what it needs.
"""

import lazy_loader

from judgecal.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
