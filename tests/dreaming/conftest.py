from tests.cli.test_strength import run

__all__ = ["run"]
