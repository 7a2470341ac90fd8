import shutil

import pytest


@pytest.fixture(scope="session")
def extend_settings(campus, tmp_path_factory):
    """Returns a copy of the campus's settings file, with more text at its end."""

    def extend(text):
        folder = tmp_path_factory.mktemp("settings")
        shutil.copytree(campus.settings_file.parent / "queries", folder / "queries")
        (folder / "studpred.toml").write_text(f"{campus.settings_file.read_text()}\n{text}\n")
        return folder / "studpred.toml"

    return extend
