from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and scenes, which is kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real recordings and scenes are not at {folder}")
    return folder
