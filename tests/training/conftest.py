import pytest


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr("iriskit.training.loop._LEAST_STEPS", 4)
