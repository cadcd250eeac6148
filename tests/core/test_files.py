import pytest

from retrail.core.errors import BadInput
from retrail.core.files import atomic_path, require_free


@pytest.fixture
def old(tmp_path):
    (tmp_path / "hall.route").write_text("old")
    return tmp_path / "hall.route"


def test_a_file_is_replaced_only_once_it_is_whole(old):
    with atomic_path(old) as draft:
        draft.write_text("new")
        assert old.read_text() == "old" and draft.suffix == ".route"

    assert old.read_text() == "new" and list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "full"), BadInput)]
)
def test_a_failure_leaves_the_old_file_and_no_draft(old, failure, raised):
    with pytest.raises(raised), atomic_path(old) as draft:
        draft.write_text("half")
        raise failure

    assert old.read_text() == "old" and list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("name", "overwrite", "cause"),
    [("hall.route", False, "--force"), (".", True, "is a folder"), ("nowhere/hall.route", True, "does not exist")],
)
def test_an_unusable_output_is_refused_in_advance(old, name, overwrite, cause):
    require_free(old, overwrite=True)
    require_free(old.with_name("new.route"), overwrite=False)
    with pytest.raises(BadInput, match=cause):
        require_free(old.parent / name, overwrite)
