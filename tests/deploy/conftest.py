"""`make deploy-check` runs these, with the fixtures of the integration tests."""

from integration.conftest import cluster, group, kafka, pytest_configure, tideline  # noqa: F401
