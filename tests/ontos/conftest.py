from tests.doubles.ontos.fixtures import client, ontos

__all__ = ["client", "ontos"]
