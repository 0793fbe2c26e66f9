"""Calling transformers' loaders: on local files only, quietly, and with clear errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import transformers

from effrob.spec.errors import EffrobError

LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Load quietly: with no progress bars, and no report on weights, which effrob checks itself."""
    logging: Any = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (EffrobError, MemoryError):
        raise
    except Exception as error:  # each damage has its own error type
        reason = " ".join(str(error).split())[:400]
        raise EffrobError(f"{what} cannot be loaded by transformers: {reason}") from None
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
