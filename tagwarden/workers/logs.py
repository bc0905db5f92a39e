"""The process's log."""

import logging


def configure_logging(*, json: bool) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("tagwarden").setLevel(logging.INFO)
